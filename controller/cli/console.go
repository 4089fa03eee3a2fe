package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"jobmon/controller"
	"jobmon/marker"
)

// A console writes results to standard output, and all else to standard error.
// It is safe for concurrent use.
type console struct {
	stdout, stderr io.Writer
	json           bool
	// interactive is true if somebody can be asked, and live if standard error
	// is a terminal that can redraw lines.
	interactive, live bool

	// typedSecret is set once the user has been asked for a password.
	typedSecret atomic.Bool

	mu sync.Mutex
	// board is drawn below all else on a live terminal.
	board []string
	// unwritten is why a result could not be written.
	unwritten error
}

func newConsole() *console {
	onTerminal := isTerminal(os.Stderr)
	// The old Windows console does not take escape sequences.
	redraws := os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	return &console{stdout: os.Stdout, stderr: os.Stderr, interactive: onTerminal && isTerminal(os.Stdin), live: onTerminal && redraws}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// aboveBoard runs print with the board out of the way, then draws the board.
func (c *console) aboveBoard(print func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.board) > 0 {
		fmt.Fprint(c.stderr, ansi.CursorUp(len(c.board)), "\r", ansi.EraseScreenBelow)
	}
	print()
	if len(c.board) > 0 {
		fmt.Fprintln(c.stderr, strings.Join(c.board, "\n"))
	}
}

// show replaces the board, cut to the terminal's size. Elsewhere it does nothing.
func (c *console) show(lines ...string) {
	if !c.live {
		return
	}
	_, height := terminalSize()
	if room := height - 2; len(lines) > room {
		lines = append(lines[:room-1:room-1], fmt.Sprintf("and %d more", len(lines)-room+1))
	}
	board := fitWidth(lines)
	c.aboveBoard(func() { c.board = board })
}

func terminalSize() (width, height int) {
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width < 2 || height < 3 {
		return 80, 24
	}
	return width, height
}

// fitWidth cuts lines so that the terminal wraps none.
func fitWidth(lines []string) []string {
	width, _ := terminalSize()
	fitted := make([]string, len(lines))
	for i, line := range lines {
		fitted[i] = ansi.Truncate(line, width-1, "…")
	}
	return fitted
}

// printf writes a result, and a newline.
func (c *console) printf(format string, args ...any) {
	c.aboveBoard(func() {
		if _, err := fmt.Fprintf(c.stdout, format+"\n", args...); err != nil {
			c.unwritten = err
		}
	})
}

// progressf writes a line that is no result.
func (c *console) progressf(format string, args ...any) {
	c.aboveBoard(func() { fmt.Fprintf(c.stderr, format+"\n", args...) })
}

func (c *console) notef(format string, args ...any) { c.progressf("jobmon: "+format, args...) }

func (c *console) hint(text string) {
	if text != "" {
		c.progressf("hint: %s", marker.OneLine(text, 2000))
	}
}

// printJSON writes a value on one line.
func (c *console) printJSON(value any) { c.printf("%s", toJSON(value)) }

func toJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return toJSON(controller.ReportError(err))
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// complain tells of an error, whose text may come from a host.
func (c *console) complain(err error) {
	if errorCode(err) == exitInterrupted {
		c.notef("stopped looking; that stops no job")
		return
	}
	c.notef("%s", marker.OneLine(strings.Join(strings.Fields(err.Error()), " "), 4000))
	c.hint(controller.Hint(err))
}

// fail tells of an error that stands in for a result.
func (c *console) fail(err error) {
	if c.complain(err); c.json {
		c.printJSON(controller.ReportError(err))
	}
}

// A prompter asks on the terminal, one question at a time.
type prompter struct {
	ctx context.Context
	*console
}

var typed = bufio.NewReader(os.Stdin)

func (p prompter) Ask(question string, echo bool) (answer string, err error) {
	fd := int(os.Stdin.Fd())
	if !echo {
		p.typedSecret.Store(true)
	}
	p.aboveBoard(func() {
		if err = p.ctx.Err(); err != nil {
			return
		}
		if state, err := term.GetState(fd); err == nil {
			defer func() { _ = term.Restore(fd, state) }()
		}
		lines := strings.Split(question, "\n")
		for i, line := range lines {
			lines[i] = marker.OneLine(line, 2000)
		}
		fmt.Fprint(p.stderr, strings.Join(lines, "\n"))
		answer, err = readLine(p.ctx, fd, echo)
		if !echo || err != nil {
			fmt.Fprintln(p.stderr)
		}
	})
	return answer, err
}

func readLine(ctx context.Context, fd int, echo bool) (string, error) {
	type result struct {
		line string
		err  error
	}
	read := make(chan result, 1)
	go func() {
		if echo {
			line, err := typed.ReadString('\n')
			read <- result{strings.TrimRight(line, "\r\n"), err}
		} else {
			line, err := term.ReadPassword(fd)
			read <- result{string(line), err}
		}
	}()
	select {
	case got := <-read:
		return got.line, got.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
