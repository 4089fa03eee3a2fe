package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
)

// closedMidway is a login that is closed after its command has exited with 0,
// and before all the output is read.
type closedMidway struct {
	Conn
	io.Reader
	io.Writer
}

func (c closedMidway) Start(context.Context, string) (Process, error) { return c, nil }
func (closedMidway) CloseWrite() error                                { return nil }
func (closedMidway) Wait() (Exit, error)                              { return Exit{}, nil }
func (closedMidway) Close() error                                     { return nil }

func TestOutputThatWasCutShortIsNoSuccess(t *testing.T) {
	conn := closedMidway{Reader: io.MultiReader(strings.NewReader("half"), iotest.ErrReader(net.ErrClosed)), Writer: io.Discard}
	_, _, err := Run(t.Context(), conn, "print", nil)
	if failed, ok := errors.AsType[*Error](err); !ok || failed.Kind != Unreachable {
		t.Errorf("got %v", err)
	}
}

func TestOneLine(t *testing.T) {
	got := OneLine("a\x1b[2J\r\n\u202eb\xff" + strings.Repeat("c", 5000))
	if !strings.HasPrefix(got, "a [2J bc") || len(got) > 2*quoteLimit {
		t.Errorf("got %q", got)
	}
}
