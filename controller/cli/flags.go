package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"jobmon/controller"
	"jobmon/internal/yamlfile"
	"jobmon/marker"
)

// A hintedError is an error of the command line's own, with the next step.
type hintedError struct {
	error
	hint string
}

func (e hintedError) Hint() string  { return e.hint }
func (e hintedError) Unwrap() error { return e.error }

func usageError(cmd *cobra.Command, err error) error {
	return hintedError{err, fmt.Sprintf(`usage: %s; see "%s --help"`, strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmd.CommandPath())}
}

// operands accepts the named operands, of which those in brackets may be left
// out, and one that ends in "...]" repeated.
func operands(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
			return usageError(cmd, errors.New("missing "+names[len(args)]))
		case len(args) > len(names) && (len(names) == 0 || !strings.HasSuffix(names[len(names)-1], "...]")):
			return usageError(cmd, fmt.Errorf("unexpected argument %q", args[len(names)]))
		}
		for i, arg := range args {
			// An empty shell variable must not come to mean "the newest job".
			if arg == "" {
				return usageError(cmd, errors.New(strings.Trim(names[min(i, len(names)-1)], "[].")+" is empty"))
			}
		}
		return nil
	}
}

// optional returns the operand at an index, or "".
func optional(args []string, index int) string {
	if index < len(args) {
		return args[index]
	}
	return ""
}

// durationValue is a flag for which zero is an error, unless it means "no limit".
type durationValue struct {
	target  *time.Duration
	isLimit bool
}

func (v durationValue) Type() string { return "duration" }

func (v durationValue) String() string {
	if *v.target == 0 {
		return ""
	}
	return yamlfile.Duration(*v.target).String()
}

func (v durationValue) Set(text string) (err error) {
	if *v.target, err = marker.ParseDuration(text); err == nil && *v.target == 0 && !v.isLimit {
		return errors.New("it must be greater than zero")
	}
	return err
}

// durationFlag adds a flag for a length of time greater than zero.
func durationFlag(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, usage string) {
	*target = value
	flags.Var(durationValue{target: target}, name, usage)
}

// limitFlag adds a flag for a time limit, where 0 means none.
func limitFlag(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, usage string) {
	*target = value
	flags.Var(durationValue{target: target, isLimit: true}, name, usage)
}

func parallelFlag(flags *pflag.FlagSet) *uint {
	return flags.Uint("parallel", controller.DefaultParallel, "work on at most `N` hosts at once")
}

func (a *app) allowProbeFlag(flags *pflag.FlagSet) {
	flags.StringArrayVar(&a.allowProbes, "allow-probe", nil, "run this controller-side `probe` of a job that another controller launched")
}
