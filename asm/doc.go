// Package asm holds the vector kernels, their pure-Go twins, weight packing and the choice of a kernel.
//
// One loop does every product. A step reads four bytes of a patch (four pixels, or one float32),
// copies them to every lane and multiplies them by a vector of weights, one unit a lane. A table gives
// each step's offset within the patch and another gives each patch's offset within the input, so
// overlapping patches are read where they lie and nothing is gathered.
//
// A [Matrix] is a packed filter bank. It is immutable and shareable; a [Plan] holds one goroutine's
// tables for it. The sums that a plan writes go through a [Reducer] for pooling and an [Activator] for
// codes. [Operand] offers the float32 product alone, for training.
//
// Integer sums are exact and every kernel rounds an activation at the same points, so int8 codes are
// the same bytes on all. The pure-Go twins are the specification. The assembly is generated
// from _gen, which spells the same loops with registers.
//
// Buffers of the wrong size are a caller's bug: the methods here panic on them, before any assembly runs.
package asm

//go:generate go -C _gen run . ..
