package ir

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/sparsedge/sparsedge/modelfmt"
)

// SourceNode is one operator of a source file. An empty name is an omitted input or output.
type SourceNode struct {
	Operator, Name  string
	Inputs, Outputs []string
	// Translate is nil for an unsupported operator. It may return fewer tensors than there are Outputs.
	Translate func(b *Builder, inputs []*Tensor) []*Tensor
}

// MaxSourceNodes bounds the operators of a source file.
const MaxSourceNodes = 100_000

// ListAncestors returns, in order, the nodes that the named tensors depend on. The others, such as a decoder's,
// may hold any operator.
func ListAncestors(nodes []SourceNode, names []string) (ancestors []SourceNode) {
	isNeeded := map[string]bool{}
	for _, name := range names {
		isNeeded[name] = true
	}
	for _, node := range slices.Backward(nodes) {
		if slices.ContainsFunc(node.Outputs, func(name string) bool { return name != "" && isNeeded[name] }) {
			ancestors = append(ancestors, node)
			for _, name := range node.Inputs {
				isNeeded[name] = true
			}
		}
	}
	slices.Reverse(ancestors)
	return ancestors
}

// TensorInfo describes a tensor at which a graph can be cut.
type TensorInfo struct {
	Name, Operator string
	// Shape is in the order of the source's axes.
	Shape []int
}

// Translation runs a source file's nodes on a builder.
type Translation struct {
	*Builder
	// Tensors holds the input and the results so far.
	Tensors map[string]*Tensor
	// LoadConstant returns a weight of the file, or nil if it has none of that name.
	LoadConstant func(b *Builder, name string) *Tensor
	// Listing holds each result that depends on the image.
	Listing []TensorInfo
}

// Run translates the nodes. After a failure it continues with those that do not depend on it, for the Listing.
// The error names every unsupported operator, and the last tensor before the first failure.
func (t *Translation) Run(nodes []SourceNode) error {
	var firstErr error
	var lastCut string
	isUnsupported := map[string]bool{}
	for _, node := range nodes {
		err := errors.New("this operator is not supported")
		if node.Translate == nil {
			isUnsupported[node.Operator] = true
		} else {
			err = Catch(func() { t.runNode(node) })
		}
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("operator %q (node %q): %w", node.Operator, cmp.Or(node.Name, cmp.Or(node.Outputs...)), err)
			if len(t.Listing) > 0 {
				lastCut = t.Listing[len(t.Listing)-1].Name
			}
		}
	}
	if len(isUnsupported) > 0 {
		firstErr = fmt.Errorf("%w; the unsupported operators are %q", firstErr, slices.Sorted(maps.Keys(isUnsupported)))
	}
	if lastCut != "" {
		firstErr = fmt.Errorf("%w; --output %q takes what comes before, and --list-tensors shows other cuts", firstErr, lastCut)
	}
	return firstErr
}

func (t *Translation) runNode(node SourceNode) {
	inputs := make([]*Tensor, len(node.Inputs))
	for i, name := range node.Inputs {
		if name != "" && t.Tensors[name] == nil {
			t.Tensors[name] = t.LoadConstant(t.Builder, name)
		}
		if inputs[i] = t.Tensors[name]; name != "" && inputs[i] == nil {
			Failf("its input %q is neither a weight nor a supported result of an earlier node; the graph may have a cycle", name)
		}
	}
	for i, result := range node.Translate(t.Builder, inputs) {
		if i >= len(node.Outputs) || node.Outputs[i] == "" || result == nil {
			continue
		}
		name := node.Outputs[i]
		t.Tensors[name] = result
		if result.node > 0 && !result.isExpanded {
			t.Nodes[result.node].Name = cmp.Or(t.Nodes[result.node].Name, name)
			t.Listing = append(t.Listing, TensorInfo{Name: name, Operator: node.Operator, Shape: result.shape})
		}
	}
}

// Finish returns the graph of the named tensors.
func (t *Translation) Finish(outputs []string) (*Graph, error) {
	err := Catch(func() {
		for _, name := range outputs {
			result := t.Tensors[name]
			if result == nil || result.node <= 0 {
				Failf("no layer gives the tensor %q; choose another with --output, from those that --list-tensors shows", name)
			}
			node := t.GetNode(result)
			if slices.Contains(t.Outputs, node) {
				node = t.addNode(&modelfmt.Unary{Activation: modelfmt.Identity}, t.Nodes[node].Channels, node)
			}
			t.Nodes[node].Name, t.Outputs = name, append(t.Outputs, node)
		}
	})
	if err != nil {
		return nil, err
	}
	// A model's names are printable and unique, and the outputs have the first claim to theirs.
	isTaken := map[string]bool{}
	for _, index := range append(slices.Clone(t.Outputs), Sequence(0, len(t.Nodes))...) {
		node := &t.Nodes[index]
		name := strings.Map(replaceControl, strings.ToValidUTF8(node.Name[:min(len(node.Name), modelfmt.MaxTextBytes/4)], "_"))
		if isTaken[name] && !slices.Contains(t.Outputs, index) {
			name = ""
		}
		node.Name, isTaken[name] = name, true
	}
	t.Graph.Graph, _ = t.Cut(t.Outputs...)
	return t.Graph, nil
}

func replaceControl(r rune) rune {
	if unicode.IsControl(r) {
		return '_'
	}
	return r
}

// ReadFile returns the bytes of a source file of at most modelfmt.MaxFileBytes.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > modelfmt.MaxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; use a smaller model", path, modelfmt.MaxFileBytes>>20)
	}
	return io.ReadAll(io.LimitReader(file, modelfmt.MaxFileBytes))
}
