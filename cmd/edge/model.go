package main

import (
	"cmp"

	"github.com/sparsedge/sparsedge/internal/cli"
	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

const defaultModel = "natural"

// modelArgument lets a command take its model as the argument or with --model.
type modelArgument struct{ Model string }

func (m *modelArgument) Declare(flags cli.Flags) {
	flags.Add(&m.Model, "-m --model NAME|FILE", "The same as the argument.")
}

// open leaves the model's name in m.Model.
func (m *modelArgument) open(args []string) (*runtime.Model, error) {
	if len(args) > 0 && m.Model != "" {
		return nil, cli.Usagef("name the model once: as the argument or with --model")
	}
	m.Model = cmp.Or(cmp.Or(args...), m.Model, defaultModel)
	return builtin.Resolve(m.Model)
}
