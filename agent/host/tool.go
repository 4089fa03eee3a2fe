package host

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"jobmon/marker"
)

// toolTimeout bounds each of the system's own programs that the agent calls.
const toolTimeout = 15 * time.Second

// outputPatience bounds the wait for a program's output after its exit, which a
// child may hold. On a busy host, reading what is there can itself take long.
const outputPatience = 5 * time.Second

// A Tool is a call of one of the system's own programs.
type Tool struct {
	Args  []string
	Stdin string
}

// Run runs a program with no input, as Tool.Run does.
func Run(args ...string) (string, error) { return Tool{Args: args}.Run() }

// Run returns the program's standard output, trimmed. An error holds what it
// printed on standard error.
func (t Tool) Run() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), toolTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, t.Args[0], t.Args[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, outputPatience
	if t.Stdin != "" {
		cmd.Stdin = strings.NewReader(t.Stdin)
	}
	prepareTool(cmd)
	_, forget, err := StartOwnChild(func() (*os.Process, error) {
		err := cmd.Start()
		return cmd.Process, err
	})
	if err == nil {
		err = cmd.Wait()
		forget()
	}
	name, complaint := filepath.Base(t.Args[0]), marker.OneLine(strings.TrimSpace(Decode(stderr.String())), 600)
	switch {
	case ctx.Err() != nil:
		err = fmt.Errorf("%s gave no answer in %v", name, toolTimeout)
	case err != nil && complaint != "":
		// The exit status is wrapped, but not shown.
		err = fmt.Errorf("%s: %s%.0w", name, strings.TrimPrefix(complaint, name+": "), err)
	case err != nil:
		err = fmt.Errorf("%s: %w", name, err)
	}
	return strings.TrimSpace(stdout.String()), err
}
