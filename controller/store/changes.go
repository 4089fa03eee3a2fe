package store

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"jobmon/internal/pause"
)

// changePoll is how soon another process's write is noticed. A look reads only
// SQLite's shared memory.
const changePoll = 50 * time.Millisecond

type changes struct {
	mu      sync.Mutex
	next    chan struct{}
	stop    context.CancelFunc
	polling sync.WaitGroup
}

// Changed returns a channel that is closed once any process has next written,
// and now and then for no reason. Take it before reading, and then wait on it.
func (s *Store) Changed() <-chan struct{} {
	c := &s.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stop == nil {
		var ctx context.Context
		ctx, c.stop = context.WithCancel(context.Background())
		c.polling.Go(func() {
			for c.poll(ctx, s.reader); pause.For(ctx, time.Second); {
				c.poll(ctx, s.reader)
			}
		})
	}
	if c.next == nil {
		c.next = make(chan struct{})
	}
	return c.next
}

// poll returns at the first error, and sends the waiters to meet it themselves.
func (c *changes) poll(ctx context.Context, db *sql.DB) {
	defer c.announce()
	conn, err := db.Conn(ctx)
	if err != nil {
		return
	}
	defer conn.Close()
	for seen := int64(-1); ctx.Err() == nil; pause.For(ctx, changePoll) {
		var version int64
		if conn.QueryRowContext(context.WithoutCancel(ctx), `PRAGMA data_version`).Scan(&version) != nil {
			return
		}
		if version != seen {
			seen = version
			c.announce()
		}
	}
}

func (c *changes) announce() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next != nil {
		close(c.next)
		c.next = nil
	}
}

func (c *changes) close() {
	c.mu.Lock()
	if c.stop == nil {
		c.stop = func() {}
	}
	c.stop()
	c.mu.Unlock()
	c.polling.Wait()
}
