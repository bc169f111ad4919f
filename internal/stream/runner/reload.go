package runner

import (
	"cmp"
	"os"
	"os/signal"
	"syscall"

	"github.com/sparsedge/sparsedge/runtime"
	"github.com/sparsedge/sparsedge/runtime/builtin"
)

// handleReloads makes SIGHUP reload the model. Until it is called, SIGHUP ends the program as usual.
func (r *Runner) handleReloads() {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			if err := r.reloadModel(); err != nil {
				r.Pipeline.LogErrorf("keeping the old model, since %s cannot be used: %v", r.ModelName, err)
			} else {
				r.Logf("reloaded %s", r.ModelName)
			}
		}
	}()
}

func (r *Runner) reloadModel() error {
	model, err := builtin.Resolve(r.ModelName)
	if err != nil {
		return err
	}
	if err := model.Check(cmp.Or(r.Pipeline.Options.Kernel, runtime.Kernels()[0])); err != nil {
		return err
	}
	sameShape := false
	if r.ValidateReload != nil {
		sameShape, err = r.ValidateReload(model)
	}
	if err != nil {
		return err
	}
	return r.Pipeline.Reload(model, sameShape)
}
