package cli

import (
	"image"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sparsedge/sparsedge/modelfmt"
)

type recorder struct {
	GeometryFlags
	PreprocessingFlags
	args  []string
	layer modelfmt.Conv
	frame modelfmt.Preprocessing
}

func (r *recorder) Declare(flags Flags) {
	flags.Add(new(string), "-o --output FILE", "")
	r.GeometryFlags.Declare(flags)
	r.PreprocessingFlags.Declare(flags.Group("Frames"))
}

func (r *recorder) Run(args []string) error {
	r.args = args
	r.PreprocessingFlags.Apply(&r.frame)
	return r.GeometryFlags.Apply(&r.layer.ConvPool)
}

func (r *recorder) execute(line string) (string, error) {
	var printed strings.Builder
	root := New(r, &cobra.Command{Use: "record", Args: cobra.ArbitraryArgs})
	root.AddCommand(New(&recorder{}, &cobra.Command{Use: "other", Args: cobra.NoArgs}))
	root.SetOut(&printed)
	_, err := Execute(root, strings.Fields(line))
	return printed.String(), err
}

func record(line string) (modelfmt.Conv, modelfmt.Preprocessing, error) {
	var r recorder
	_, err := r.execute(line)
	return r.layer, r.frame, err
}

func TestFlagsAreRecorded(t *testing.T) {
	layer, frame, err := record("--stride 3 --pool max --grid 2x5 --crop 30x20+1+2 --resize 8x6 --invert --normalize frame")
	require.NoError(t, err)
	assert.Equal(t, modelfmt.Conv{
		Stride: modelfmt.Square(3), Pool: modelfmt.Pool{Kind: modelfmt.MaxPool, AdaptiveSize: modelfmt.Size{Height: 2, Width: 5}},
	}, layer)
	assert.Equal(t, modelfmt.Preprocessing{
		Crop: image.Rect(1, 2, 31, 22), Resize: modelfmt.Size{Height: 6, Width: 8}, Invert: true, Normalize: modelfmt.DefaultNormalization(),
	}, frame)

	layer, frame, err = record("")
	require.NoError(t, err)
	assert.Zero(t, layer)
	assert.Zero(t, frame)
}

func TestBadFlagsAreRejectedByName(t *testing.T) {
	for _, line := range []string{
		"--stride 0", "--pool min", "--grid 0x0", "--grid 2x2 --pool max:2", "--grid 2x2 --pool none",
		"--crop 10x10", "--crop 0x0+1+1", "--crop 5x5+-1+0", "--resize 0x0", "--resize 12", "--normalize patch",
	} {
		_, _, err := record(line)
		assert.ErrorContains(t, err, strings.Fields(line)[0])
	}
}

func FuzzCrop(f *testing.F) {
	f.Add("320x240+160+120")
	f.Fuzz(func(t *testing.T, text string) {
		var crop Crop
		if crop.UnmarshalText([]byte(text)) == nil {
			assert.True(t, crop.Min.X >= 0 && crop.Min.Y >= 0 && !image.Rectangle(crop).Empty())
		}
	})
}

func TestHelpAndCompletion(t *testing.T) {
	for line, expected := range map[string]string{
		"--help": `Frames:\n +--crop WxH\+X\+Y +Keep`, "completion fish": "complete -c record",
		"__complete --re": "^--resize\t", "__complete --normalize f": "^frame\n",
	} {
		printed, err := new(recorder).execute(line)
		require.NoError(t, err)
		assert.Regexp(t, expected, printed)
	}
}

func TestPathsMayBeNamedAsCobrasCommands(t *testing.T) {
	for _, path := range []string{"completion", "help"} {
		var r recorder
		_, err := r.execute(path + " bash -o out")
		require.NoError(t, err)
		assert.Equal(t, []string{path, "bash"}, r.args)
	}
}
