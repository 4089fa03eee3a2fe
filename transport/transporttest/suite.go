package transporttest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"jobmon/transport"
)

// patience tells a call that hangs from one on a busy machine.
const patience = time.Minute

// Run runs the suite, one test at a time. Start the host before calling it:
// goroutines that begin during Run and outlast it count as leaks.
func Run(t *testing.T, s Subject) {
	s.Bulk = cmp.Or(s.Bulk, 8<<20)
	const label = "transporttest"
	pprof.Do(t.Context(), pprof.Labels(label, t.Name()), func(context.Context) {
		t.Run("ExitCodes", s.exitCodes)
		t.Run("Stderr", s.stderr)
		t.Run("BulkOutput", s.bulkOutput)
		t.Run("BulkEcho", s.bulkEcho)
		t.Run("FullDuplex", s.fullDuplex)
		t.Run("UnreadInput", s.unreadInput)
		t.Run("ConcurrentProcesses", s.concurrentProcesses)
		t.Run("ProcessCloseUnblocks", s.processCloseUnblocks)
		t.Run("ConnCloseUnblocks", s.connCloseUnblocks)
		t.Run("Cancellation", s.cancellation)
		if s.Cut != nil {
			t.Run("CutLink", func(t *testing.T) { s.lostLink(t, s.Cut) })
		}
		if s.Silence != nil {
			t.Run("SilentLink", func(t *testing.T) { s.lostLink(t, s.Silence) })
		}
	})
	checkLeaks(t, fmt.Sprintf("%q:%q", label, t.Name()))
}

// checkLeaks waits for the goroutines that carry a profiler label to end.
// Goroutines inherit labels, so those of parallel tests are not counted.
func checkLeaks(t *testing.T, label string) {
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		var profile, leaked strings.Builder
		check(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		for stack := range strings.SplitSeq(profile.String(), "\n\n") {
			// A host that runs in this process may keep what it started.
			if strings.Contains(stack, label) && !strings.Contains(stack, "jobmon/internal/lab") {
				leaked.WriteString(stack + "\n\n")
			}
		}
		if leaked.Len() == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("goroutines outlive their connections:\n%s", leaked.String())
		}
	}
}

// noise returns the bytes that the puppet's "emit" writes.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// background starts a call. The function returned waits for its error.
func background(t *testing.T, what string, call func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return func() error {
		t.Helper()
		select {
		case err := <-done:
			return err
		case <-time.After(patience):
			t.Fatalf("%s is still blocked", what)
			return nil
		}
	}
}

// expectEnd reads a process to its end, which must be the output and exit code 0.
func expectEnd(t *testing.T, process transport.Process, want []byte) {
	t.Helper()
	check(t, background(t, "the read to the end", func() error {
		got, err := io.ReadAll(process)
		if err != nil || !bytes.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("got %d bytes that differ from the %d expected", len(got), len(want)))
		}
		if exit, err := process.Wait(); err != nil || exit.Code != 0 {
			return errors.Join(err, fmt.Errorf("exit = %+v", exit))
		}
		return nil
	})())
}

// exchange has a running "echo" repeat a message, with the read begun first.
func exchange(t *testing.T, process transport.Process, message string) {
	t.Helper()
	got := make([]byte, len(message))
	read := background(t, "Read", func() error {
		_, err := io.ReadFull(process, got)
		return err
	})
	_, err := io.WriteString(process, message)
	check(t, errors.Join(err, read()))
	if string(got) != message {
		t.Fatalf("echo = %q, want %q", got, message)
	}
}

func (s Subject) exitCodes(t *testing.T) {
	conn := s.connect(t)
	if conn.Windows() != s.Windows {
		t.Errorf("Windows() = %v", conn.Windows())
	}
	codes := []uint32{0, 1, 42, 255}
	if s.Windows {
		codes = append(codes, 3010, 0xC0000005)
	}
	for _, code := range codes {
		stdout, exit, err := transport.Run(t.Context(), conn, s.command("exit", int64(code)), nil)
		if err != nil || exit != (transport.Exit{Code: code}) || stdout != "" {
			t.Errorf("exit %d gave %q, %+v, %v", code, stdout, exit, err)
		}
	}
}

func (s Subject) stderr(t *testing.T) {
	conn := s.connect(t)
	for _, size := range []int{100, s.Bulk / 2} {
		text := noise(size)
		stdout, exit, err := transport.Run(t.Context(), conn, s.command("complain", 3), text)
		check(t, err)
		if want := text[max(0, size-transport.StderrLimit):]; stdout != "" || exit.Code != 3 || exit.Stderr != string(want) {
			t.Errorf("%d bytes on stderr gave %d on stdout, code %d and %d bytes that are not their end",
				size, len(stdout), exit.Code, len(exit.Stderr))
		}
	}
}

func (s Subject) bulkOutput(t *testing.T) {
	expectEnd(t, s.start(t, s.connect(t), "emit", int64(s.Bulk)), noise(s.Bulk))
}

func (s Subject) bulkEcho(t *testing.T) {
	process := s.start(t, s.connect(t), "echo", 0)
	data := append([]byte("\r\n~.\n\x00\x03\x04\x1a\xff"), noise(s.Bulk)...)
	write := background(t, "Write", func() error {
		_, err := process.Write(data)
		return errors.Join(err, process.CloseWrite())
	})
	expectEnd(t, process, data)
	check(t, write())
}

func (s Subject) fullDuplex(t *testing.T) {
	process := s.start(t, s.connect(t), "echo", 0)
	for _, message := range []string{"no newline", "\x00", "line\r\n", "last"} {
		exchange(t, process, message)
	}
	check(t, process.CloseWrite())
	expectEnd(t, process, nil)
}

func (s Subject) unreadInput(t *testing.T) {
	_, exit, err := transport.Run(t.Context(), s.connect(t), s.command("exit", 7), noise(s.Bulk))
	if err != nil || exit.Code != 7 {
		t.Errorf("a command that ignores its input gave %+v, %v", exit, err)
	}
}

func (s Subject) concurrentProcesses(t *testing.T) {
	conn := s.connect(t)
	held := s.start(t, conn, "echo", 0)
	var runs []func() error
	for i := range 4 {
		runs = append(runs, background(t, "Run", func() error {
			want := strings.Repeat(fmt.Sprint(i), 100_000)
			got, exit, err := transport.Run(t.Context(), conn, s.command("echo", 0), []byte(want))
			if err == nil && (got != want || exit.Code != 0) {
				err = fmt.Errorf("process %d gave %d bytes, not its own, and %+v", i, len(got), exit)
			}
			return err
		}))
	}
	for _, run := range runs {
		check(t, run())
	}
	exchange(t, held, "still here")
}

// blocked starts two processes and leaves a Read, a Write and a Wait blocked on
// them. The function returned expects each call to fail, with no exit code.
func (s Subject) blocked(t *testing.T, conn transport.Conn) (idle, full transport.Process, expectFailures func()) {
	idle, full = s.start(t, conn, "echo", 0), s.start(t, conn, "echo", 0)
	exchange(t, idle, "running")
	exchange(t, full, "running")
	read := background(t, "Read or Wait", func() error {
		_, _ = io.Copy(io.Discard, idle)
		_, err := idle.Wait()
		return err
	})
	write := background(t, "Write", func() error {
		for data := noise(64 << 10); ; {
			if _, err := full.Write(data); err != nil {
				return err
			}
		}
	})
	return idle, full, func() {
		t.Helper()
		if err := read(); !isUnreachable(err) {
			t.Errorf("Wait gave %v, want an unreachable error", err)
		}
		_ = write()
	}
}

func isUnreachable(err error) bool {
	failed, ok := errors.AsType[*transport.Error](err)
	return ok && failed.Kind == transport.Unreachable
}

func (s Subject) processCloseUnblocks(t *testing.T) {
	conn := s.connect(t)
	idle, full, expectFailures := s.blocked(t, conn)
	check(t, background(t, "Close", func() error { return errors.Join(idle.Close(), full.Close()) })())
	expectFailures()
	exchange(t, s.start(t, conn, "echo", 0), "the login is still good")
}

func (s Subject) connCloseUnblocks(t *testing.T) {
	conn := s.connect(t)
	_, _, expectFailures := s.blocked(t, conn)
	check(t, background(t, "Close", conn.Close)())
	expectFailures()
	if _, err := conn.Start(t.Context(), s.command("exit", 0)); err == nil {
		t.Error("Start succeeded after Close")
	}
}

func (s Subject) cancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Endpoint.Connect(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Connect gave %v, want the cancellation", err)
	}
	conn := s.connect(t)
	if _, err := conn.Start(ctx, s.command("exit", 0)); !errors.Is(err, context.Canceled) {
		t.Errorf("Start gave %v, want the cancellation", err)
	}
	exchange(t, s.start(t, conn, "echo", 0), "the login is still good")
}

func (s Subject) lostLink(t *testing.T, lose func() func()) {
	_, _, expectFailures := s.blocked(t, s.connect(t))
	func() {
		defer lose()()
		expectFailures()
	}()
	exchange(t, s.start(t, s.connect(t), "echo", 0), "a new login works")
}
