package link

import (
	"testing"
	"time"
)

func TestCompressionFollowsTheLink(t *testing.T) {
	var speed Speed
	if speed.Observe(100, 5*time.Millisecond); speed.Compression() != 0 {
		t.Error("one small, late reply made the link slow")
	}
	for _, c := range []struct {
		perSecond time.Duration
		level     int
	}{{12e6, 4}, {500e6, 0}, {1e6, 6}, {30e6, 1}} {
		for range 100 {
			speed.Observe(1e6, 1e6*time.Second/c.perSecond)
		}
		if got := speed.Compression(); got != c.level {
			t.Errorf("at %d bytes a second: level %d, want %d", c.perSecond, got, c.level)
		}
	}
}
