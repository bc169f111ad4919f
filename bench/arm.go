package main

import (
	"errors"
	"fmt"
	"log"
	"math"

	"github.com/sparsedge/sparsedge/bench/internal/arm"
)

// listARMBlocks returns layers of MobileNet v2 and v3. Their sizes are reduced, to keep the traces short.
func listARMBlocks() []arm.Block {
	blocks := []arm.Block{{Name: "stem 3x3/2, 3 to 32", Size: size(224, 16), ChannelCount: 3, Layers: []arm.Layer{{KernelSize: 3, Stride: 2, OutputChannels: 32}}}}
	for _, kernelSize := range []int{3, 5} {
		for _, stride := range []int{1, 2} {
			blocks = append(blocks, arm.Block{
				Name: fmt.Sprintf("depthwise %dx%[1]d/%d, 96", kernelSize, stride), Size: size(14*stride, 14*stride), ChannelCount: 96,
				Layers: []arm.Layer{{KernelSize: kernelSize, Stride: stride, OutputChannels: 96, IsDepthwise: true}},
			})
		}
	}
	addInvertedResidual := func(name string, side, channelCount int) {
		blocks = append(blocks, arm.Block{
			Name: fmt.Sprintf("%s block, %d-%d-%[2]d", name, channelCount, 6*channelCount), Size: size(side, side), ChannelCount: channelCount, HasResidual: true,
			Layers: []arm.Layer{
				{KernelSize: 1, Stride: 1, OutputChannels: 6 * channelCount},
				{KernelSize: 3, Stride: 1, OutputChannels: 6 * channelCount, IsDepthwise: true},
				{KernelSize: 1, Stride: 1, OutputChannels: channelCount, IsLinear: true},
			},
		})
	}
	addInvertedResidual("early", 12, 24)
	addInvertedResidual("middle", 6, 64)
	addInvertedResidual("late", 4, 160)
	return blocks
}

func listARMEncoderCases() []workload {
	natural, digits := builtinModel("natural"), builtinModel("digits")
	return []workload{
		batchCase(natural, 1), batchCase(natural, 32), frameCase(natural, 72, 40, 4, ""), frameCase(natural, 72, 40, 4, "max:8"),
		batchCase(digits, 1), batchCase(digits, 8), frameCase(builtinModel("strokes"), 36, 28, 1, "max:2"), batchCase(builtinModel("recogniser"), 1),
	}
}

// An armCase models one call on a core.
type armCase struct {
	name    string
	compare func(arm.Core) (arm.Result, error)
}

func (b *bench) runARMSuite() (err error) {
	toolchain, err := arm.NewToolchain()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, toolchain.Close()) }()
	var blocks, encoders []armCase
	for _, block := range listARMBlocks() {
		blocks = append(blocks, armCase{block.Name, func(core arm.Core) (arm.Result, error) { return toolchain.CompareBlock(block, core) }})
	}
	for _, w := range listARMEncoderCases() {
		encoders = append(encoders, armCase{w.String(), func(core arm.Core) (arm.Result, error) {
			j, err := w.newJob()
			if err != nil {
				return arm.Result{}, err
			}
			return toolchain.CompareJob(j, core)
		}})
	}
	for _, core := range arm.Cores {
		if err := errors.Join(b.printARMTable("Deep networks", blocks, core), b.printARMTable("Sparse encoders", encoders, core)); err != nil {
			return err
		}
	}
	return nil
}

// printARMTable models the cases for which "CORE: NAME" matches b.filter.
func (b *bench) printARMTable(title string, cases []armCase, core arm.Core) error {
	table := newMarkdownTable(fmt.Sprintf("%s on the %s: modelled cycles, not measured", title, core.Name),
		"case", "Sparsedge", "XNNPACK, per-channel scales", "XNNPACK, fastest", "fastest / Sparsedge")
	var logSum, caseCount float64
	for _, c := range cases {
		name := core.Name + ": " + c.name
		if !b.filter.MatchString(name) {
			continue
		}
		log.Print(name)
		r, err := c.compare(core)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		speedup := float64(r.XNNPACK) / float64(r.Sparsedge)
		table.addRow(c.name, r.Sparsedge, r.XNNPACKPerChannel, r.XNNPACK, ratio(speedup))
		logSum, caseCount = logSum+math.Log(speedup), caseCount+1
	}
	if caseCount > 1 {
		table.addRow("geometric mean", "", "", "", ratio(math.Exp(logSum/caseCount)))
	}
	table.print()
	return nil
}
