// Package checkpoint reads named arrays and metadata from .safetensors, .npz and .npy files, makes a
// fold.Network of them, and writes networks as .safetensors. docs/exporting.md is the user's view.
//
// A one-layer checkpoint holds the arrays `weight`, [units, h, w] or [units, h, w, channels], and
// `bias`, [units]. A multi-layer model states `layers` = N in its metadata and puts `layer1.` to `layerN.` before
// each layer's array names and metadata keys; LayerKey builds such names. Arrays and keys that are not
// listed here, such as `decoder` or an optimiser's state, are ignored.
//
// Metadata is text, spelt as edge-export's flags are. In an .npz, an array of no axes serves as metadata.
//
//	of the network   mean, std, divide, input, crop, resize, invert, normalize, labels (a JSON list)
//	of each layer    activation, layout, patch, stride, padding, pool, grid
//
// A trainer calls FromNetwork, adds its own arrays and keys with SetArray and Metadata, and calls Write.
// Read and File.Network give the network back, so such a file exports with no flags.
package checkpoint
