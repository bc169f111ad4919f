package cli

import "github.com/sparsedge/sparsedge/internal/imaging/frames"

// InputFlags state what an input's own header does not. Embed them in every command that reads images.
type InputFlags struct {
	Raw        string
	Size       Size
	RowBytes   Count
	Range      string
	Colorspace string
	BitDepth   Count
}

// Declare adds the flags to a command.
func (f *InputFlags) Declare(flags Flags) {
	flags.Add(&f.BitDepth, "--bit-depth N", "The bits that 16-bit samples use, from 8 to 16, such as 12 for a 12-bit camera (default: the depth that the file states).")
	flags.RegisterCompletions(flags.Add(&f.Raw, "--raw FORMAT", "Read frames with no header: gray, yuv420, nv12, yuyv, rgb, bgr, rgbx or bgrx."), frames.ListRawFormats()...)
	flags.Add(&f.Size, "--size WxH", "The size of a raw frame.")
	flags.Add(&f.RowBytes, "--row-bytes N", "Bytes from one raw row to the next, where rows are padded.")
	flags.RegisterCompletions(flags.Add(&f.Range, "--range full|limited",
		"The range of luma; limited is 16 to 235. Required for nv12 and yuyv (default: the header's for Y4M, otherwise full)."), "full", "limited")
	flags.RegisterCompletions(flags.Add(&f.Colorspace, "--colorspace bt601|bt709",
		"The YUV matrix (default: bt709 for limited-range HD video, otherwise bt601)."), "bt601", "bt709")
}

// Options returns the flags as frames.Open takes them.
func (f *InputFlags) Options() frames.Options {
	return frames.Options{
		Raw: f.Raw, Size: f.Size.Point(), RowStride: int(f.RowBytes), Range: f.Range, Colorspace: f.Colorspace, BitDepth: int(f.BitDepth),
	}
}
