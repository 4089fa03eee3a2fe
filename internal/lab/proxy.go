package lab

import (
	"net"
	"sync"
	"testing"
	"time"
)

// Direction selects the bytes that a [Proxy] counts.
type Direction int

const (
	ToServer Direction = 1 << iota
	ToClient
	Both = ToServer | ToClient
)

type proxyMode int

const (
	forwarding proxyMode = iota
	silent
	mute
)

// Proxy forwards TCP connections from a loopback port and injects faults.
// Its methods may be called from any goroutine.
type Proxy struct {
	Port int

	t       testing.TB
	target  string
	workers sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond   // the mode changed, or a link closed
	listener net.Listener // nil while refusing
	mode     proxyMode
	delay    time.Duration
	rate     int
	nextCut  *budget
	links    map[*link]bool
	stats    ProxyStats
}

// ProxyStats holds a proxy's counters.
type ProxyStats struct {
	Connections        int   // accepted so far
	Open               int   // of those, not yet closed
	Cuts               int   // connections that reached their CutNextAfter limit
	ToServer, ToClient int64 // bytes forwarded
}

// budget is how many more bytes a link may carry.
type budget struct {
	direction Direction
	left      int64
}

// NewProxy forwards to target, a host:port, until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	p := &Proxy{Port: ReservePort(t), t: t, target: target, links: map[*link]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.Recover()
	t.Cleanup(func() {
		p.Refuse()
		p.Cut()
		p.workers.Wait()
	})
	return p
}

// Addr is the host:port that clients dial.
func (p *Proxy) Addr() string { return loopback(p.Port) }

// Cut closes every open connection. New ones are not affected.
func (p *Proxy) Cut() {
	p.update(func() {
		for l := range p.links {
			l.closeLocked()
		}
	})
}

// CutNextAfter lets the next connection deliver exactly n bytes in that direction, then closes it.
func (p *Proxy) CutNextAfter(n int64, direction Direction) {
	p.update(func() { p.nextCut = &budget{direction, n} })
}

// Silence makes a black hole: on open and new connections nothing arrives, not even a
// close. As when packet loss ends, what was sent meanwhile is delivered after Recover.
func (p *Proxy) Silence() { p.setMode(silent) }

// Mute accepts new connections and never answers them. Open ones are not affected.
func (p *Proxy) Mute() { p.setMode(mute) }

// Refuse closes the port. Open connections are not affected.
func (p *Proxy) Refuse() {
	p.update(func() {
		if p.listener != nil {
			p.listener.Close()
			p.listener = nil
		}
	})
}

// Recover ends Silence, Mute and Refuse.
func (p *Proxy) Recover() { p.setMode(forwarding) }

// SetDelay delays data by d each way, so a round trip takes 2d. It does not limit throughput.
func (p *Proxy) SetDelay(d time.Duration) { p.update(func() { p.delay = d }) }

// SetBandwidth limits each direction of each connection. Zero lifts the limit.
func (p *Proxy) SetBandwidth(bytesPerSecond int) { p.update(func() { p.rate = bytesPerSecond }) }

// Stats returns the counters as they are now.
func (p *Proxy) Stats() ProxyStats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.stats
	stats.Open = len(p.links)
	return stats
}

func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

func (p *Proxy) setMode(mode proxyMode) {
	p.update(func() {
		p.mode = mode
		if p.listener != nil {
			return
		}
		// A child that is being forked can hold the old socket for a moment.
		var err error
		if !poll(func() bool { p.listener, err = net.Listen("tcp", p.Addr()); return err == nil }) {
			p.t.Errorf("proxy: %v", err)
			return
		}
		listener := p.listener
		p.workers.Go(func() { p.accept(listener) })
	})
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		p.update(func() {
			if p.listener != listener {
				client.Close()
				return
			}
			l := &link{proxy: p, client: client.(*net.TCPConn), closed: make(chan struct{})}
			p.links[l] = true
			p.stats.Connections++
			if p.mode == mute {
				p.workers.Go(l.ignore)
				return
			}
			l.budget, p.nextCut = p.nextCut, nil
			p.workers.Go(l.forward)
		})
	}
}
