// Command pack builds every agent into internal/bundle/agents, from where the
// build tag "bundled" embeds them. Run it at the top of the repository.
// Arguments such as linux/amd64 limit it to those platforms; the argument
// "version" has it print the agents' version instead.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobmon/internal/atomicfile"
	"jobmon/internal/bundle"
)

const (
	dir = "internal/bundle/agents"
	// maxSize keeps first contact quick on a slow link.
	maxSize = 4_000_000
)

func main() {
	if slices.Contains(os.Args[1:], "version") {
		fmt.Println(bundle.Version())
	} else if err := pack(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "pack:", err)
		os.Exit(1)
	}
}

func pack(only []string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), bundle.Version()) {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	for _, platform := range bundle.Platforms {
		name := platform.OS + "/" + platform.Arch
		if len(only) > 0 && !slices.Contains(only, name) {
			continue
		}
		agent, err := bundle.Load(context.Background(), platform, func() { fmt.Println("building the agent for", name) })
		if err != nil {
			return err
		}
		if len(agent.Program) > maxSize {
			return fmt.Errorf("the agent for %s has %d bytes; the limit is %d", name, len(agent.Program), maxSize)
		}
		if err := atomicfile.Write(filepath.Join(dir, platform.FileName()), agent.Gzipped); err != nil {
			return err
		}
	}
	return nil
}
