package lab

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// echoProxy returns a proxy to an echo server, which reports how much each connection brought it.
func echoProxy(t *testing.T) (*Proxy, <-chan int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	received := make(chan int64, 16)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				var total int64
				for buffer := make([]byte, 64<<10); ; {
					n, err := conn.Read(buffer)
					if err != nil {
						received <- total
						return
					}
					total += int64(n)
					_, _ = conn.Write(buffer[:n])
				}
			}()
		}
	}()
	return NewProxy(t, listener.Addr().String()), received
}

func dial(t *testing.T, p *Proxy) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", p.Addr())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// echo sends size bytes and counts how many come back in the time allowed.
func echo(conn net.Conn, size int, allowed time.Duration) (int, error) {
	_ = conn.SetDeadline(time.Now().Add(allowed))
	_, _ = conn.Write(make([]byte, size))
	return io.ReadFull(conn, make([]byte, size))
}

func wantEcho(t *testing.T, conn net.Conn, size int) {
	t.Helper()
	_, err := echo(conn, size, patience)
	check(t, err)
}

func wantNoAnswer(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := echo(conn, 1, 100*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want a timeout", err)
	}
}

func TestProxyCutsAtAnExactByte(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		direction          Direction
		after              int64
		toServer, toClient int
	}{{ToServer, 0, 0, 0}, {ToServer, 37, 37, -1}, {ToClient, 37, 100, 37}, {Both, 137, 100, 37}} {
		p, received := echoProxy(t)
		p.CutNextAfter(c.after, c.direction)
		back, _ := echo(dial(t, p), 100, patience)
		if got := <-received; got != int64(c.toServer) || c.toClient >= 0 && back != c.toClient || p.Stats().Cuts != 1 {
			t.Errorf("%+v: server got %d, client got %d, %+v", c, got, back, p.Stats())
		}
		wantEcho(t, dial(t, p), 1000)
	}
}

func TestProxyFaults(t *testing.T) {
	t.Parallel()
	p, _ := echoProxy(t)
	conn := dial(t, p)
	wantEcho(t, conn, 10)
	if got, want := p.Stats(), (ProxyStats{Connections: 1, Open: 1, ToServer: 10, ToClient: 10}); got != want {
		t.Errorf("stats are %+v, want %+v", got, want)
	}

	p.Silence()
	wantNoAnswer(t, conn)
	wantNoAnswer(t, dial(t, p))
	p.Recover()
	_, err := echo(conn, 0, patience)
	check(t, err)
	_, err = conn.Read(make([]byte, 1))
	check(t, err)

	p.Mute()
	wantNoAnswer(t, dial(t, p))
	p.Refuse()
	Eventually(t, "the port to refuse", func() bool {
		probe, err := net.Dial("tcp", p.Addr())
		if err == nil {
			probe.Close()
		}
		return err != nil
	})
	wantEcho(t, conn, 10)

	p.Recover()
	p.Cut()
	if _, err := echo(conn, 1, patience); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("after Cut: %v, want a closed connection", err)
	}
	wantEcho(t, dial(t, p), 10)
}

func TestProxySlowsTheLink(t *testing.T) {
	t.Parallel()
	for name, slow := range map[string]func(*Proxy){
		"delay":     func(p *Proxy) { p.SetDelay(100 * time.Millisecond) },
		"bandwidth": func(p *Proxy) { p.SetBandwidth(50_000) },
	} {
		p, _ := echoProxy(t)
		slow(p)
		start := time.Now()
		wantEcho(t, dial(t, p), 10_000)
		if took := time.Since(start); took < 200*time.Millisecond {
			t.Errorf("%s: the echo took only %v", name, took)
		}
	}
}
