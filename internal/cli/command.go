package cli

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Command is a job and the flags that configure it.
type Command interface {
	// Declare adds the flags. The values of their fields at that time are the defaults.
	Declare(Flags)
	Run(args []string) error
}

// New makes cmd, which holds the name, help text and argument validator, run command.
func New(command Command, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().SortFlags = false
	command.Declare(Flags{Command: cmd})
	validateArgs := cmd.Args
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if err := cmp.Or(validateArgs(cmd, args), cmd.ValidateRequiredFlags()); err != nil {
			return fmt.Errorf("%w: the form is %s", err, cmd.UseLine())
		}
		return nil
	}
	cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if err := command.Run(args); err != nil {
			return runError{err}
		}
		return nil
	}
	return cmd
}

// Flags adds flags to a command, under one heading of its help.
type Flags struct {
	*cobra.Command
	heading, prefix string
}

// Group returns Flags that are listed under a heading.
func (f Flags) Group(heading string) Flags { f.heading = heading; return f }

// Prefixed returns Flags whose names begin with prefix.
func (f Flags) Prefixed(prefix string) Flags { f.prefix = prefix; return f }

// Add binds a field to a flag. The form is as in the help: "--json", "--top N" or "-o --output FILE".
// A field that is itself a pointer stays nil unless the flag is given.
func (f Flags) Add(field any, form, help string) *pflag.Flag {
	short, long, _ := strings.Cut(form, "--")
	name, placeholder, _ := strings.Cut(f.prefix+long, " ")
	short, set := strings.Trim(short, "- "), f.Flags()
	switch p := field.(type) {
	case func(string) error:
		set.FuncP(name, short, help, p)
	case encoding.TextUnmarshaler:
		set.FuncP(name, short, help, func(text string) error { return p.UnmarshalText([]byte(text)) })
	case *string:
		set.StringVarP(p, name, short, *p, help)
	case *bool:
		set.BoolVarP(p, name, short, *p, help)
	case *uint64:
		set.Uint64VarP(p, name, short, *p, help)
	case *time.Duration:
		set.DurationVarP(p, name, short, *p, help)
	case *[]int:
		set.IntSliceVarP(p, name, short, *p, help)
	case *[]string:
		set.StringSliceVarP(p, name, short, *p, help)
	case *Paths:
		set.StringArrayVarP((*[]string)(p), name, short, *p, help)
	case **bool:
		set.BoolFuncP(name, short, help, func(text string) error {
			value, err := strconv.ParseBool(text)
			*p = &value
			return err
		})
	case **float32:
		set.FuncP(name, short, help, parseOptionalNumber(p))
	case **float64:
		set.FuncP(name, short, help, parseOptionalNumber(p))
	default:
		panic("cli: the field of --" + name + " has no flag type")
	}
	flag := set.Lookup(name)
	flag.Annotations = map[string][]string{headingKey: {f.heading}, placeholderKey: {placeholder}}
	return flag
}

// Require is Add for a flag that must be given.
func (f Flags) Require(field any, form, help string) {
	_ = f.MarkFlagRequired(f.Add(field, form, help).Name) // It fails only for an unknown flag.
}

// Alias gives a flag another name, which the help leaves out.
func (f Flags) Alias(name string, flag *pflag.Flag) {
	f.Flags().AddFlag(&pflag.Flag{Name: name, Value: flag.Value, NoOptDefVal: flag.NoOptDefVal, Hidden: true})
}

// RegisterCompletions registers values as the shell completions of flag.
func (f Flags) RegisterCompletions(flag *pflag.Flag, values ...string) {
	// It fails only for an unknown flag, or the second time.
	_ = f.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// Choice is Add for a flag that takes one of choices.
func Choice[T ~string](f Flags, field *T, form, help string, choices ...string) {
	f.RegisterCompletions(f.Add(func(text string) error {
		if !slices.Contains(choices, text) {
			return fmt.Errorf("must be one of %s", strings.Join(choices, ", "))
		}
		*field = T(text)
		return nil
	}, form, help), choices...)
}

// Paths is a flag that may repeat, and whose commas belong to the names.
type Paths []string

func parseOptionalNumber[T float32 | float64](field **T) func(string) error {
	return func(text string) error {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return errors.New("must be a number")
		}
		*field = new(T(number))
		return nil
	}
}
