package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// buildCommand builds a command of the main module, once, and returns its path. The build omits paths and version
// control data, so that equal sources give equal executables.
func (b *bench) buildCommand(name string) (string, error) {
	path := b.getTemporaryPath(name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, runCommand(nil, "env", "CGO_ENABLED=0", "go", "-C", "..", "build", "-trimpath", "-buildvcs=false", "-o", path, "./cmd/"+name)
}

func runCommand(output *[]byte, command ...string) error {
	stdout, err := exec.Command(command[0], command[1:]...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, exit.Stderr)
	}
	if output != nil {
		*output = stdout
	}
	return err
}
