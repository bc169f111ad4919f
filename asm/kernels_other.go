//go:build purego || !(amd64 || arm64)

package asm

func detectAssemblyKernels() []*Kernel { return nil }
