//go:build linux

package link

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"jobmon/internal/lab/windows"
	"jobmon/transport"
	"jobmon/transport/local"
	"jobmon/transport/winrm"
)

func connect(t *testing.T, endpoint transport.Endpoint) transport.Conn {
	t.Helper()
	conn, err := endpoint.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestWindowsInstallKnowsAnotherKindOfHost(t *testing.T) {
	t.Setenv("PATH", "/usr/bin:/bin")
	if err := (windowsShell{}).install(t.Context(), connect(t, local.New()), func(string) {}); !errors.Is(err, errOtherShell) {
		t.Errorf("got %v", err)
	}
}

// A cuttingConn loses the second half of each write.
type cuttingConn struct{ transport.Conn }

type cuttingProcess struct{ transport.Process }

func (c cuttingConn) Start(ctx context.Context, command string) (transport.Process, error) {
	process, err := c.Conn.Start(ctx, command)
	return cuttingProcess{process}, err
}

func (p cuttingProcess) Write(input []byte) (int, error) {
	return p.Process.Write(input[:len(input)/2])
}

func TestWindowsInstallKeepsOnlyAWholeAgent(t *testing.T) {
	t.Parallel()
	host := windows.New(t)
	endpoint, err := winrm.New(fmt.Sprintf("winrm://%s@127.0.0.1:%d", host.User, host.HTTPPort),
		winrm.Options{Password: func() (string, error) { return host.Password, nil }})
	if err != nil {
		t.Fatal(err)
	}
	conn := connect(t, endpoint)
	install := func(conn transport.Conn) error { return windowsShell{}.install(t.Context(), conn, func(string) {}) }
	files := func() []os.DirEntry {
		entries, _ := os.ReadDir(host.Path(windows.Home + `\AppData\Local\jobmon\bin`))
		return entries
	}
	if err := install(cuttingConn{conn}); err == nil || !strings.Contains(err.Error(), "another hash") || len(files()) > 0 {
		t.Errorf("a cut upload gave %v and left %v", err, files())
	}
	errs := make(chan error)
	for range 2 {
		go func() { errs <- install(conn) }()
	}
	if err := errors.Join(<-errs, <-errs); err != nil || len(files()) != 1 || !strings.HasSuffix(windowsAgent(), files()[0].Name()) {
		t.Errorf("two uploads at once gave %v and left %v", err, files())
	}
}
