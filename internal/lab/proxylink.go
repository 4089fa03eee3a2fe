package lab

import (
	"io"
	"net"
	"sync"
	"time"
)

// link is one connection through a Proxy, whose mutex guards it.
// Go turns Nagle's algorithm off on both of its sockets.
type link struct {
	proxy          *Proxy
	client, server *net.TCPConn
	budget         *budget
	closed         chan struct{}
}

// segment is data in flight. An empty one stands for the end of the stream.
type segment struct {
	data []byte
	due  time.Time
}

func (l *link) close() { l.proxy.update(l.closeLocked) }

func (l *link) closeLocked() {
	if !l.proxy.links[l] {
		return
	}
	delete(l.proxy.links, l)
	close(l.closed)
	l.client.Close()
	if l.server != nil {
		l.server.Close()
	}
}

func (l *link) ignore() {
	_, _ = io.Copy(io.Discard, l.client)
	l.close()
}

func (l *link) forward() {
	defer l.close()
	p := l.proxy
	if !l.awaitPassage() {
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	var spent bool
	p.update(func() {
		l.server = server.(*net.TCPConn)
		if spent = l.budget != nil && l.budget.left <= 0; spent {
			p.stats.Cuts++
		}
	})
	if spent {
		return
	}

	var writers sync.WaitGroup
	carry := func(from, to *net.TCPConn, direction Direction) {
		inFlight := make(chan segment, 256)
		p.workers.Go(func() { l.read(from, inFlight) })
		writers.Go(func() { l.write(to, inFlight, direction) })
	}
	carry(l.client, l.server, ToServer)
	carry(l.server, l.client, ToClient)
	writers.Wait()
}

// awaitPassage blocks while the proxy is silent, and reports whether the link is still open.
func (l *link) awaitPassage() bool {
	p := l.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.mode == silent && p.links[l] {
		p.changed.Wait()
	}
	return p.links[l]
}

// read stamps what arrives with the time at which a link of this speed and delay would deliver it.
func (l *link) read(from net.Conn, inFlight chan<- segment) {
	p := l.proxy
	buffer := make([]byte, 32<<10)
	var sent time.Time
	for {
		n, _ := from.Read(buffer)
		p.mu.Lock()
		delay, rate := p.delay, p.rate
		p.mu.Unlock()
		if now := time.Now(); sent.Before(now) {
			sent = now
		}
		for rest := append([]byte(nil), buffer[:n]...); ; {
			size := len(rest)
			if rate > 0 {
				size = min(size, rate/50+1) // a slow link trickles; it does not pause and burst
				sent = sent.Add(time.Duration(size) * time.Second / time.Duration(rate))
			}
			select {
			case inFlight <- segment{rest[:size], sent.Add(delay)}:
			case <-l.closed:
				return
			}
			if rest = rest[size:]; len(rest) == 0 {
				break
			}
		}
		if n == 0 {
			return
		}
	}
}

func (l *link) write(to *net.TCPConn, inFlight <-chan segment, direction Direction) {
	for {
		var next segment
		select {
		case next = <-inFlight:
		case <-l.closed:
			return
		}
		select {
		case <-time.After(time.Until(next.due)):
		case <-l.closed:
			return
		}
		if !l.awaitPassage() {
			return
		}
		if len(next.data) == 0 {
			_ = to.CloseWrite()
			return
		}
		if !l.deliver(to, next.data, direction) {
			l.close()
			return
		}
	}
}

// deliver writes as much of data as the budget allows, and reports whether the link lives on.
func (l *link) deliver(to net.Conn, data []byte, direction Direction) bool {
	p, last := l.proxy, false
	p.mu.Lock()
	if b := l.budget; b != nil && b.direction&direction != 0 {
		data = data[:min(int64(len(data)), b.left)]
		b.left -= int64(len(data))
		if last = b.left == 0 && len(data) > 0; last {
			p.stats.Cuts++
		}
	}
	if direction == ToServer {
		p.stats.ToServer += int64(len(data))
	} else {
		p.stats.ToClient += int64(len(data))
	}
	p.mu.Unlock()
	_, err := to.Write(data)
	return err == nil && !last
}
