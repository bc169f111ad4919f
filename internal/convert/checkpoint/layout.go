package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// A layout names a weight's axes in order: u for units, h and w for a patch's rows and columns, c for
// channels. In flat weights, h, w and c share one axis and the layout gives their order within it.

// commonLayouts lists, by the number of axes, the layouts that frameworks save.
var commonLayouts = map[int][]string{
	2: {"uhwc", "uchw", "hwcu", "chwu"},
	3: {"uhw", "hwu"},
	4: {"uhwc", "uchw", "hwcu"},
}

var layoutHints = map[string]string{
	"uhw":  "units first",
	"hwu":  "units last, as in MATLAB",
	"uhwc": "units first, channels last",
	"uchw": "units, then channels, as in PyTorch",
	"hwcu": "units last, as in Keras",
	"chwu": "channels first, units last",
	"ui":   "a row for each unit, as in PyTorch and scikit-learn's components_",
	"iu":   "a column for each unit, as in Keras",
}

// shapeConstraints is what is known of a layer's weights before their layout is.
type shapeConstraints struct {
	// units is 0 if no bias tells it.
	units int
	patch Patch
	// channels lists the counts that the layer could read.
	channels []int
	// channelsLast settles the order within flat weights, unless the layout says otherwise.
	channelsLast bool
	// flatSize returns the patch that flat weights with the given cell count for each unit cover, if patch does not say.
	flatSize func(cells int) modelfmt.Size
}

// layoutMatch is one way to take an array as filters.
type layoutMatch struct {
	layout string
	sides  map[rune]int
}

func (r layoutMatch) size() modelfmt.Size {
	return modelfmt.Size{Height: r.sides['h'], Width: r.sides['w']}
}

// order leaves out the axes of length 1, whose position makes no difference.
func (r layoutMatch) order() string {
	return strings.Map(func(axis rune) rune {
		if r.sides[axis] == 1 {
			return -1
		}
		return axis
	}, r.layout)
}

// filters returns the weight as [unit][row][column][channel].
func (r layoutMatch) filters(weight Array) []float64 {
	var shape, axes []int
	for _, axis := range r.layout {
		shape = append(shape, r.sides[axis])
	}
	for _, axis := range "uhwc" {
		if i := strings.IndexRune(r.layout, axis); i >= 0 {
			axes = append(axes, i)
		}
	}
	return Array{shape, weight.Values}.transpose(axes).Values
}

// candidateLayouts expands what the user stated, which may be nothing.
func candidateLayouts(stated string, axes int) ([]string, error) {
	layout := strings.NewReplacer("o", "u", "n", "u").Replace(strings.ToLower(stated))
	switch layout {
	case "":
		return commonLayouts[axes], nil
	case "ui":
		return commonLayouts[2][:2], nil
	case "iu":
		return commonLayouts[2][2:], nil
	}
	layout = strings.ReplaceAll(layout, "i", "c")
	letters := []byte(layout)
	slices.Sort(letters)
	if string(letters) != "chuw" && string(letters) != "huw" {
		return nil, SettingErrorf("--layout %q is not ui, iu, or an order of u (units), h, w and c (channels), such as uchw", stated)
	}
	return []string{layout}, nil
}

// matchShape returns the only interpretation of shape that satisfies the constraints.
func (b shapeConstraints) matchShape(shape []int, stated string) (layoutMatch, error) {
	if commonLayouts[len(shape)] == nil || slices.Contains(shape, 0) {
		return layoutMatch{}, fmt.Errorf("its shape %s is no weight's, which has 2 to 4 axes, none of them empty", formatShape(shape))
	}
	layouts, err := candidateLayouts(stated, len(shape))
	if err != nil {
		return layoutMatch{}, err
	}
	var found []layoutMatch
	for _, layout := range layouts {
		if b.channelsLast && len(layouts) > 1 && !strings.Contains(layout, "hwc") {
			continue
		}
		for _, channels := range b.channels {
			r, ok := b.matchLayout(shape, layout, channels)
			same := func(other layoutMatch) bool { return other.order() == r.order() && other.size() == r.size() }
			if ok && !slices.ContainsFunc(found, same) {
				found = append(found, r)
			}
		}
	}
	switch {
	case len(found) == 0:
		return layoutMatch{}, b.newShapeError(shape, stated)
	case len(found) == 1:
		return found[0], nil
	case len(shape) == 3 && shape[1] == shape[2] && shape[0] != shape[1]:
		// Only the default layout, [units, h, w], gives a square patch.
		return found[0], nil
	}
	return layoutMatch{}, newAmbiguityError(shape, found)
}

func (b shapeConstraints) matchLayout(shape []int, layout string, channels int) (layoutMatch, bool) {
	r := layoutMatch{layout, map[rune]int{'c': 1}}
	switch unitAxis := strings.IndexByte(layout, 'u'); {
	case len(shape) == len(layout):
		for i, axis := range layout {
			r.sides[axis] = shape[i]
		}
	case len(shape) == 2 && (unitAxis == 0 || unitAxis == len(layout)-1):
		units, inputs := shape[min(unitAxis, 1)], shape[1-min(unitAxis, 1)]
		size := b.patch.Size
		if size == (modelfmt.Size{}) {
			size = b.flatSize(inputs / channels)
		}
		r.sides['u'], r.sides['h'], r.sides['w'] = units, size.Height, size.Width
		if len(layout) == 4 {
			r.sides['c'] = channels
		}
		if int64(size.Height)*int64(size.Width)*int64(channels) != int64(inputs) {
			return r, false
		}
	default:
		return r, false
	}
	return r, r.sides['c'] == channels &&
		(b.units == 0 || b.units == r.sides['u']) &&
		(b.patch.Channels == 0 || b.patch.Channels == channels) &&
		(b.patch.Size == modelfmt.Size{} || b.patch.Size == r.size())
}

func (b shapeConstraints) newShapeError(shape []int, stated string) error {
	expected := []string{strings.ReplaceAll(strings.Trim(formatShape(b.channels), "[]"), ",", " or") + " input channels"}
	if b.units != 0 {
		expected = append(expected, fmt.Sprintf("the %d units of its bias", b.units))
	}
	if size := b.patch.Size; size != (modelfmt.Size{}) {
		expected = append(expected, fmt.Sprintf("a patch of %d rows and %d columns", size.Height, size.Width))
	}
	if stated != "" {
		expected = append(expected, "the layout "+stated)
	}
	return fmt.Errorf("its shape %s does not go with %s: check --weight, --bias, --patch and --layout, "+
		"and, before a dense layer, --input and the earlier layers' strides and pooling", formatShape(shape), strings.Join(expected, " and "))
}

func newAmbiguityError(shape []int, found []layoutMatch) error {
	var choices []string
	for _, r := range found {
		name := r.layout
		if len(shape) == 2 && (r.sides['c'] == 1 || r.size() == modelfmt.Square(1)) {
			name = strings.Replace(name, "hwc", "i", 1)
		}
		hint := layoutHints[name]
		if len(shape) == 3 {
			hint = fmt.Sprintf("%d units of %dx%d: %s", r.sides['u'], r.sides['h'], r.sides['w'], hint)
		}
		choices = append(choices, fmt.Sprintf("--layout %s (%s)", name, hint))
	}
	return SettingErrorf("the layout of its shape %s is ambiguous: give %s", formatShape(shape), strings.Join(choices, " or "))
}
