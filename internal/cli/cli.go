// Package cli is the command-line code that the programs share: parsing, exit statuses,
// signals, the version and shell completion.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sparsedge/sparsedge/internal/fileio/atomicfile"
	"github.com/sparsedge/sparsedge/internal/fileio/escape"
)

// The exit statuses other than success.
const (
	statusFailure = 1
	statusUsage   = 2
)

// version is set for releases with -ldflags "-X github.com/sparsedge/sparsedge/internal/cli.version=V".
var version string

// Version returns the release's version, or else the one that the Go tool recorded.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(devel)"
}

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error that ends the program with status 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// runError is a command's own error, as opposed to one from parsing its arguments.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// Main runs a program and exits. It adds --version and the completion command. SIGINT and SIGTERM end
// the program at once, leaving no partial file, unless the command has called NotifyShutdown.
func Main(root *cobra.Command) {
	watchSignals()
	cmd, err := Execute(root, os.Args[1:])
	if err == nil {
		atomicfile.AbortAndExit(0)
	}
	if !errors.As(err, new(runError)) {
		// cobra indents its suggestions with tabs, which Logf would escape.
		err = errors.New(strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n\t", "\n  "))
	}
	Logf("%s: %v", root.Name(), err)
	if errors.As(err, new(usageError)) || !errors.As(err, new(runError)) {
		Logf("Run %q for usage and examples.", cmd.CommandPath()+" --help")
		atomicfile.AbortAndExit(statusUsage)
	}
	atomicfile.AbortAndExit(statusFailure)
}

// Execute runs the command that the arguments name, and returns it.
func Execute(root *cobra.Command, args []string) (*cobra.Command, error) {
	cobra.EnableCommandSorting = false
	root.Version, root.SilenceErrors, root.SilenceUsage = Version(), true, true
	root.SetUsageFunc(printUsage)
	root.SetArgs(append([]string{}, args...))
	// Where the first argument is a path, -o shows that "completion" or "help" is one too.
	if root.Runnable() && slices.ContainsFunc(args, isOutputFlag) {
		root.CompletionOptions.DisableDefaultCmd = true
		root.SetHelpCommand(&cobra.Command{Use: "__help", Hidden: true})
	}
	root.InitDefaultCompletionCmd(args...)
	root.InitDefaultHelpCmd()
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		if !cmd.Runnable() {
			cmd.RunE = requireSubcommand
		}
		if cmd.Name() == "help" {
			cmd.Args = validateHelpTopic
		}
	}
	return root.ExecuteC()
}

// validateHelpTopic makes an unknown topic a usage error, where cobra would print the usage and succeed.
func validateHelpTopic(help *cobra.Command, args []string) error {
	_, remaining, err := help.Root().Find(args)
	if err == nil && len(remaining) > 0 {
		return fmt.Errorf("unknown help topic %q", strings.Join(args, " "))
	}
	return err
}

func isOutputFlag(arg string) bool {
	return strings.HasPrefix(arg, "-o") || strings.HasPrefix(arg, "--out")
}

// requireSubcommand makes a missing subcommand a usage error, where cobra would print the help and succeed.
func requireSubcommand(parent *cobra.Command, _ []string) error {
	var names []string
	for _, cmd := range parent.Commands() {
		if cmd.IsAvailableCommand() {
			names = append(names, cmd.Name())
		}
	}
	return Usagef("expected one of %s", strings.Join(names, ", "))
}

// Logf prints a line on standard error, with control characters other than line breaks escaped.
func Logf(format string, args ...any) {
	lines := strings.Split(fmt.Sprintf(format, args...), "\n")
	for i := range lines {
		lines[i] = escape.Message(lines[i])
	}
	fmt.Fprintln(os.Stderr, strings.Join(lines, "\n"))
}
