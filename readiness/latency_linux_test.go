package readiness

import (
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"jobmon/internal/lab"
)

// darkPort returns a port whose SYNs the kernel drops, because its queue is
// full. After open, it forwards to the server.
func darkPort(b *testing.B, server string) (port int, open func()) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(err)
	file := os.NewFile(uintptr(socket), "listener")
	b.Cleanup(func() { _ = file.Close() })
	must(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	must(syscall.Listen(socket, 0))
	listener, err := net.FileListener(file)
	must(err)
	b.Cleanup(func() { _ = listener.Close() })
	filler, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	must(filler.Close())
	forward := func(client net.Conn) {
		defer client.Close()
		if upstream, err := net.Dial("tcp", server); err == nil {
			defer upstream.Close()
			go io.Copy(client, upstream) //nolint:errcheck // either end may close first
			_, _ = io.Copy(upstream, client)
		}
	}
	return listener.Addr().(*net.TCPAddr).Port, func() {
		must(syscall.Listen(socket, 16))
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				go forward(client)
			}
		}()
	}
}

// BenchmarkAwait measures the time from the first possible login to Await's
// return, for a port that refused or dropped connections for 7 to 9 s.
func BenchmarkAwait(b *testing.B) {
	server := lab.OpenSSH(b, lab.SSHOptions{})
	for name, shut := range map[string]func(*testing.B) (int, func()){
		"dropped": func(b *testing.B) (int, func()) { return darkPort(b, server.Addr()) },
		"refused": func(b *testing.B) (int, func()) {
			proxy := lab.NewProxy(b, server.Addr())
			proxy.Refuse()
			return proxy.Port, proxy.Recover
		},
	} {
		b.Run(name, func(b *testing.B) {
			var worst time.Duration
			random := rand.New(rand.NewPCG(1, 2))
			for b.Loop() {
				port, open := shut(b)
				target := realTarget(b, server.Via(b, port), "")
				waiting := start(func() (Ladder, error) { return Await(b.Context(), target, nil, nil) })
				time.Sleep(7*time.Second + time.Duration(random.Int64N(int64(2*time.Second))))
				opened := time.Now()
				open()
				if <-waiting.done; waiting.err != nil {
					b.Fatal(waiting.err)
				}
				worst = max(worst, time.Since(opened))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(worst.Milliseconds()), "worst-ms")
		})
	}
}
