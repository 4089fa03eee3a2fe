package link

import (
	"testing"
	"time"
)

// transfer plays 200 parts of 1 MB that shrink to a quarter, over a link and
// from a host with those rates, and returns the time that they took.
func transfer(speed *Speed, link, host time.Duration) (took time.Duration) {
	for range 200 {
		d := Delivery{Sent: 1e6, Size: 1e6}
		if speed.Compression() != 0 {
			d.Sent, d.Compressing = d.Size/4, 1e6*time.Second/host
		}
		d.Transit = time.Duration(d.Sent) * time.Second / link
		d.Waited = max(d.Transit, d.Compressing)
		speed.Observe(d)
		took += d.Waited
	}
	return took
}

func TestCompressionFollowsTheLink(t *testing.T) {
	var speed Speed
	if speed.Observe(Delivery{Sent: 100, Size: 100, Transit: 5 * time.Millisecond}); speed.Compression() != 0 {
		t.Error("one small, late reply made the link slow")
	}
	for _, c := range []struct {
		link  time.Duration
		level int
	}{{12e6, 4}, {500e6, 0}, {1e6, 6}, {30e6, 1}} {
		if transfer(&speed, c.link, 100e6); speed.Compression() != c.level {
			t.Errorf("at %d bytes a second: level %d, want %d", c.link, speed.Compression(), c.level)
		}
	}
}

func TestABusyHostIsSparedCompressingUntilItIsFree(t *testing.T) {
	const link, uncompressed = 10e6, 20 * time.Second
	var speed Speed
	if took := transfer(&speed, link, 2e6); took > uncompressed*115/100 {
		t.Errorf("a busy host took %v", took)
	}
	if took := transfer(&speed, link, 100e6); took > uncompressed/2 {
		t.Errorf("once free, it took %v", took)
	}
}
