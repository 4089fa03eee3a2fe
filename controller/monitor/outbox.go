package monitor

import (
	"context"
	"errors"
	"time"

	"jobmon/controller/config"
	"jobmon/controller/monitor/notify"
	"jobmon/controller/store"
	"jobmon/internal/pause"
	"jobmon/marker"
)

const (
	channelLog     = "log"
	channelWebhook = "webhook"
	channelDesktop = "desktop"
)

const (
	// A message is tried for keepTrying, or for lastingTries if more are unlikely to help.
	keepTrying   = 3 * 24 * time.Hour
	lastingTries = 5
	slowestRetry = 5 * time.Minute
)

// A Delivery is how a message has fared on one channel.
type Delivery struct {
	Channel string `json:"channel"`
	// State is pending, delivered or failed.
	State   string    `json:"state"`
	Tries   int       `json:"tries"`
	TriedAt time.Time `json:"tried_at,omitzero"`
	NextAt  time.Time `json:"next_at,omitzero"`
	Error   string    `json:"error,omitempty"`

	seq     int64
	message notify.Message
}

func enqueue(tx *store.Tx, settings *config.Config, monitor string, seq int64) error {
	for channel, on := range map[string]bool{channelLog: true, channelWebhook: settings.Notifications.Webhook != "", channelDesktop: settings.Notifications.Desktop} {
		if on {
			if _, err := tx.Exec(`INSERT INTO outbox (seq, channel, monitor, state, next_at) VALUES (?, ?, ?, 'pending', ?)`, seq, channel, monitor, store.Time(&tx.Now)); err != nil {
				return err
			}
		}
	}
	return nil
}

// deliver sends a channel's messages, each monitor's in their order. A daemon
// that dies between sending one and recording that leaves it to be sent again.
func (s *Service) deliver(ctx context.Context, holder *store.Holder, channel string) error {
	for ; ctx.Err() == nil; pause.For(ctx, dueGrain) {
		changed := s.store.Changed()
		next, err := s.nextDelivery(ctx, channel, nil)
		if err == nil && next != nil {
			var lease *store.Lease
			if lease, err = holder.Acquire(ctx, store.Subject{Kind: "outbox", ID: channel}); err == nil {
				err = errors.Join(s.drain(ctx, lease), lease.Release(ctx))
			}
		}
		if err != nil && !errors.Is(err, store.ErrHeld) {
			return err
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(longestSleep):
		}
	}
	return context.Cause(ctx)
}

// nextDelivery returns nil if none is due. The lease may be nil.
func (s *Service) nextDelivery(ctx context.Context, channel string, lease *store.Lease) (next *Delivery, err error) {
	err = s.store.Read(ctx, func(tx *store.Tx) error {
		found, err := store.Select(tx, func(d *Delivery) []any { return []any{&d.seq, &d.Channel, &d.Tries, store.JSON(&d.message)} },
			`SELECT seq, channel, tries, data FROM outbox AS this JOIN events USING (seq) WHERE channel = ? AND next_at <= ? AND NOT EXISTS (
				SELECT 1 FROM outbox WHERE monitor = this.monitor AND channel = this.channel AND seq < this.seq AND state = 'pending'
			) ORDER BY next_at, seq LIMIT 1`, channel, store.Time(&tx.Now))
		if len(found) > 0 {
			next = &found[0]
		}
		if err == nil && lease != nil {
			err = tx.Holds(lease)
		}
		return err
	})
	return next, err
}

func (s *Service) drain(ctx context.Context, lease *store.Lease) error {
	for {
		d, err := s.nextDelivery(ctx, lease.Subject.ID, lease)
		if err != nil || d == nil {
			return err
		}
		rest := d.tried(s.send(ctx, d))
		// What was sent is recorded even as the daemon stops.
		if d.Error != "" && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := lease.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			_, err := tx.Exec(`UPDATE outbox SET state = ?, tries = ?, tried_at = ?, next_at = ?, error = ? WHERE seq = ? AND channel = ?`,
				d.State, d.Tries, store.Time(&tx.Now), store.Time(&d.NextAt), d.Error, d.seq, d.Channel)
			return err
		}); err != nil {
			return err
		}
		if d.Error != "" && (d.Tries == 1 || d.NextAt.IsZero()) {
			s.log.Warn("a message was not delivered", "id", d.message.ID, "channel", d.Channel, "state", d.State, "error", d.Error)
		}
		if rest > 0 {
			pause.For(ctx, rest)
		}
	}
}

var errSwitchedOff = errors.New("the channel has been switched off")

func (s *Service) send(ctx context.Context, d *Delivery) error {
	switch settings := s.settings().Notifications; {
	case d.Channel == channelLog:
		s.log.Info(d.message.Text, "event", d.message.Event, "id", d.message.ID)
		return nil
	case d.Channel == channelWebhook && settings.Webhook != "":
		return notify.Webhook(ctx, settings.Webhook, d.message)
	case d.Channel == channelDesktop && settings.Desktop:
		return notify.Desktop(ctx, d.message)
	}
	return errSwitchedOff
}

// tried notes the outcome of a try, and returns how long the whole channel should rest.
func (d *Delivery) tried(err error) (rest time.Duration) {
	if d.Tries++; err == nil {
		d.State = "delivered"
		return 0
	}
	d.State, d.Error, rest = "failed", marker.OneLine(err.Error(), 300), 200*time.Millisecond
	lasting := d.Channel == channelDesktop
	if refusal, ok := errors.AsType[*notify.Refusal](err); ok {
		lasting, rest = refusal.Lasting(), max(rest, refusal.Wait)
	}
	if !errors.Is(err, errSwitchedOff) && time.Since(d.message.At) < keepTrying && (!lasting || d.Tries < lastingTries) {
		d.State, d.NextAt = "pending", time.Now().Add(max(rest, min(time.Second<<min(d.Tries-1, 10), slowestRetry)))
	}
	return rest
}
