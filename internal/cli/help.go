package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// The annotations that say how the help shows a flag.
const (
	headingKey     = "heading"
	placeholderKey = "placeholder"
)

const helpWidth = 100

// placeholder is a flag's value under the name that the help gives it.
type placeholder struct {
	pflag.Value
	name string
}

func (p placeholder) Type() string { return p.name }

// printUsage is cobra's usage, with the flags under their headings. A template would do the same,
// but its reflection makes the linker keep every exported method, which is most of a megabyte.
func printUsage(cmd *cobra.Command) error {
	var headings []string
	groups := map[string]*pflag.FlagSet{}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		heading, shown := cmp.Or(cmp.Or(flag.Annotations[headingKey]...), "Flags"), *flag
		if !slices.Contains(headings, heading) {
			headings, groups[heading] = append(headings, heading), &pflag.FlagSet{}
		}
		if name := cmp.Or(flag.Annotations[placeholderKey]...); name != "" {
			shown.Value, shown.DefValue = placeholder{flag.Value, name}, ""
		}
		groups[heading].AddFlag(&shown)
		flag.Hidden = true
	})
	err := new(cobra.Command).UsageFunc()(cmd)
	for _, heading := range headings {
		fmt.Fprintf(cmd.OutOrStderr(), "\n%s:\n%s", heading, groups[heading].FlagUsagesWrapped(helpWidth))
	}
	return err
}
