package main

import (
	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/internal/convert/exporter"
)

func declareInputFlags(flags cli.Flags, o *exporter.Options) {
	flags.Add(&o.Mean, "--mean NUMBER|patch", "A number, one for each channel, an array's name, an .npy file, or patch for each patch's own mean.")
	flags.Add(&o.Std, "--std NUMBER", "A number, one for each channel, an array's name or an .npy file.")
	flags.Add(&o.Divide, "--divide NUMBER", "Divide pixels by this before --mean and --std: 255 for torchvision's Normalize.")
	flags.Add((*cli.Size)(&o.InputSize), "--input WxH", "The only image size that the model takes.")
}

func declareLayerFlags(flags cli.Flags, f *exporter.LayerOptions) {
	flags.Add(&f.Weight, "--weight NAME", "The array of weights (default: weight).")
	flags.Add(&f.Bias, "--bias NAME", "The array of biases, an .npy file, or none (default: the weight's name with bias for weight).")
	flags.Add(&f.Activation, "--activation NAME", "logistic, identity, relu, tanh, shrink:T or softmax.")
	flags.Add(&f.Patch, "--patch HxW[xC]", "The patch that flat weights cover.")
	flags.Add(&f.Layout, "--layout ORDER", "The weight's axes, where its shape leaves them open: ui or iu (units, inputs), or an order such as uchw (PyTorch), hwcu (Keras) or hwu (MATLAB).")
	flags.Add(&f.Stride, "--stride N", "Step between patches (default: the patch's size).")
	flags.Add(&f.Padding, "--padding N", "Zeros added around the input: N or TOP:LEFT:BOTTOM:RIGHT.")
	flags.Add(&f.Pool, "--pool HOW", "none; max or mean over the whole image; max:N or mean:N over N x N blocks; max:N:whole drops partial blocks.")
	flags.Add(&f.Grid, "--grid RxC", "Pool the last layer into this many rows and columns of cells.")
}
