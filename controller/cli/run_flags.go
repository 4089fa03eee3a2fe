package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// pairsValue is a flag that takes NAME=VALUE, once for each name.
type pairsValue map[string]string

func (pairsValue) Type() string   { return "NAME=VALUE" }
func (pairsValue) String() string { return "" }

// Set keeps a malformed pair for check: pflag's own error would show the text,
// which may be a secret.
func (v pairsValue) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if _, twice := v[name]; !ok || name == "" {
		name, value = "", "takes NAME=VALUE"
	} else if twice {
		name, value = "", "names "+name+" twice"
	}
	v[name] = value
	return nil
}

// pairsFlag adds a repeatable flag, and has the command refuse a malformed one.
func pairsFlag(cmd *cobra.Command, name, usage string) map[string]string {
	pairs, earlier := pairsValue{}, cmd.PreRunE
	cmd.Flags().Var(pairs, name, usage)
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if fault, malformed := pairs[""]; malformed {
			return usageError(cmd, fmt.Errorf("--%s %s", name, fault))
		} else if earlier != nil {
			return earlier(cmd, args)
		}
		return nil
	}
	return pairs
}

func limitsFlag(cmd *cobra.Command) map[string]string {
	return pairsFlag(cmd, "limit", "override a limit, such as wall_clock=2h or budgets.tokens=50000")
}

// checkedValue is a flag whose text must pass a check before it is set.
type checkedValue struct {
	pflag.Value
	check func(text string) error
}

func (v checkedValue) Set(text string) error {
	if err := v.check(text); err != nil {
		return err
	}
	return v.Value.Set(text)
}

func checkFlag(cmd *cobra.Command, name string, check func(text string) error) {
	flag := cmd.Flags().Lookup(name)
	flag.Value = checkedValue{flag.Value, check}
}

// nameFlag adds a flag that an empty shell variable cannot switch off.
func nameFlag(cmd *cobra.Command, target *string, name, usage string) {
	cmd.Flags().StringVar(target, name, "", usage)
	checkFlag(cmd, name, func(text string) error {
		if text == "" {
			return errors.New("it is empty")
		}
		return nil
	})
}

// countFlag adds a flag for a whole number from 1, whose default is in the target.
func countFlag(cmd *cobra.Command, target *int, name, shorthand, usage string) {
	cmd.Flags().IntVarP(target, name, shorthand, *target, usage)
	checkFlag(cmd, name, func(text string) error {
		if number, err := strconv.Atoi(text); err != nil || number < 1 {
			return errors.New("it must be a whole number from 1")
		}
		return nil
	})
}

// laneFlag adds --lane, and returns a function that gives its value or nil.
func laneFlag(cmd *cobra.Command) func() *int {
	index := cmd.Flags().Int("lane", 0, "the lane's `index` in its step, from 0")
	return func() *int {
		if !cmd.Flags().Changed("lane") {
			return nil
		}
		return index
	}
}

func detachFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("detach", false, "leave the run to the daemon, and return at once")
}
