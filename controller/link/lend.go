package link

import (
	"bufio"
	"context"
	"net"
	"os"
	"sync"
	"time"

	"jobmon/internal/pause"
	"jobmon/marker"
	"jobmon/transport"
)

// offerEvery spaces the tries to offer a line while another process offers one like it.
const offerEvery = 2 * time.Second

// lend offers a line until it ends.
func (s *Sharing) lend(line *line) {
	select {
	case <-line.greeted:
	case <-line.ended:
		return
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() {
		<-line.ended
		stop()
	}()
	name, owner := s.socketName(ctx), s.claim()
	for ok := name != ""; ok; ok = pause.For(ctx, offerEvery) {
		s.offer(ctx, name, func(borrower net.Conn) { relay(ctx, borrower, line, owner) })
	}
}

// offer serves borrowers until the context ends, unless it cannot have the socket.
func (s *Sharing) offer(ctx context.Context, name string, serve func(net.Conn)) {
	if os.MkdirAll(s.Dir, 0o700) != nil || os.Chmod(s.Dir, 0o700) != nil {
		return
	}
	dir, err := os.Open(s.Dir)
	if err != nil {
		return
	}
	defer dir.Close()
	path := socketPath(dir, name)
	if other, err := net.Dial("unix", path); err == nil {
		other.Close()
		return
	}
	_ = os.Remove(path) // a killed lender's
	listener, err := net.Listen("unix", path)
	if err != nil {
		return
	}
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		borrower, err := listener.Accept()
		if err != nil {
			return
		}
		go serve(borrower)
	}
}

// relay passes one borrower's requests along the line. On any trouble it hangs
// up, and the borrower logs in by itself.
func relay(ctx context.Context, borrower net.Conn, line *line, owner claim) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { borrower.Close() })
	reader := bufio.NewReader(borrower)
	var claimed claim
	if marker.ReadHead(reader, &claimed) != nil || claimed != owner {
		return
	}
	if conn, ok := line.conn.(transport.Rechecker); ok && conn.Recheck(ctx) != nil {
		return
	}
	if marker.WriteFrame(borrower, 0, &line.hello, nil) != nil {
		return
	}
	var writing sync.Mutex
	go func() {
		// A reader passes over what stands between frames.
		for pause.For(ctx, beatEvery) {
			writing.Lock()
			_, _ = borrower.Write([]byte{'\n'})
			writing.Unlock()
		}
	}()
	for {
		request, err := marker.ReadFrame(reader)
		if err != nil {
			return
		}
		go func() {
			reply, err := line.exchange(ctx, request.Head, request.Body)
			writing.Lock()
			defer writing.Unlock()
			if err != nil || marker.WriteFrame(borrower, request.ID, reply.Head, reply.Body) != nil {
				hangUp()
			}
		}()
	}
}
