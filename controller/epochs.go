package controller

import (
	"context"
	"time"

	"jobmon/readiness"
)

// An Epoch is one boot of the host in a job's life.
type Epoch struct {
	Number int  `json:"epoch"`
	Boot   Text `json:"boot"`
	// Readiness is the highest ladder that this controller climbed in that boot,
	// at ProvedAt. It is empty if the controller never looked then.
	Readiness []readiness.Step `json:"readiness"`
	ProvedAt  *time.Time       `json:"proved_at"`
}

// Epochs lists the boots in which a job ran or was verified, oldest first.
func (h *Host) Epochs(ctx context.Context, job string) ([]Epoch, error) {
	o, err := h.view(job).find(ctx)
	if err != nil {
		return nil, err
	}
	epochs := make([]Epoch, len(o.State.Epochs))
	for i, epoch := range o.State.Epochs {
		epochs[i] = Epoch{Number: i + 1, Boot: clean(epoch.Boot), Readiness: []readiness.Step{}}
		if climb := h.ledger.Climb(epoch.Boot); climb != nil {
			epochs[i].Readiness, epochs[i].ProvedAt = cleanSteps(climb.Steps), &climb.At
		}
	}
	return epochs, nil
}
