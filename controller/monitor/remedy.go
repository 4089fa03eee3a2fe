package monitor

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"jobmon/controller"
	"jobmon/controller/store"
	"jobmon/marker"
)

// A Proposal is exactly what a request asks leave to do.
type Proposal struct {
	Action
	Risk Risk `json:"risk"`
	// Pin is the attempt or job that it is about.
	Pin string `json:"pin,omitempty"`
	// Remedy is true if it counts towards exhaustion.
	Remedy bool `json:"remedy,omitempty"`
	// Advised is true if a model chose it.
	Advised bool `json:"advised,omitempty"`
}

// An act is an approved proposal under way.
type act struct {
	Proposal
	Request string    `json:"request"`
	Since   time.Time `json:"since"`
	// Job is the id under which it starts a job, so that it starts only one.
	Job     string `json:"job"`
	Started bool   `json:"started,omitempty"`
	// Waited is true if the last task was a check of the work, so that the two take turns.
	Waited bool `json:"waited,omitempty"`
}

// confirmedFor is how long the check that an approval asked for vouches for it.
const confirmedFor = time.Minute

const (
	answerApprove = "approve"
	answerReject  = "reject"
)

// plan decides what comes next in an episode, when nothing else is under way.
func (t *turn) plan() {
	if t.Act != nil || t.Request != "" || len(t.Chores) > 0 || t.Consult || t.Ended != "" || t.Reading.Status != t.Trigger {
		return
	}
	remedies, tried := t.remedies(), len(t.Remedies)-t.Earlier
	switch {
	case len(t.Sequels) > 0:
		t.ask(Proposal{Action: t.Sequels[0]}, "")
		t.Sequels = t.Sequels[1:]
	case !t.Judge.IsZero():
	case t.Trigger == controller.Done || t.Declined || t.Quiet:
		t.finish()
	case tried >= maxRemedies:
		t.end(Exhausted)
		t.say(EventGaveUp, fmt.Sprintf("%d remedies have fixed nothing, so the monitor is exhausted", tried), "")
	case tried >= len(remedies) && t.settings.Advisor.Enabled && !t.Consulted:
		t.Consult = true
	case len(remedies) > 0:
		t.ask(Proposal{Action: remedies[tried%len(remedies)], Remedy: true}, "")
	default:
		t.finish()
	}
}

func (r *record) remedies() []Action {
	return slices.DeleteFunc(slices.Clone(r.Spec.Actions.on(r.Trigger)), func(a Action) bool { return !a.remedies(r.Trigger) })
}

// finish ends the monitor of work that has ended. Stalled work is watched on.
func (t *turn) finish() {
	if t.Trigger.Settled() {
		t.end(Finished)
	}
}

func (t *turn) ask(proposal Proposal, why string) {
	proposal.Risk, proposal.Pin = RiskOf(proposal.Type), t.Pin
	prompt := proposal.describe(&t.Spec.Source, t.Pin) + why
	t.Asked++
	request, err := t.tx.Ask(subjectOf(t.id), fmt.Sprint(t.Asked), answerApprove, prompt, proposal)
	t.keep(err)
	t.Request = request.ID
	t.announce(EventNeedsApproval, "approval is needed to "+marker.OneLine(prompt, maxDetail), "", request.ID)
}

// withdraw takes back a request that events have overtaken.
func (t *turn) withdraw() {
	if t.Request != "" {
		t.keep(t.tx.Withdraw(subjectOf(t.id), t.Request))
		t.note(eventWithdrawn, "request "+t.Request+" no longer applies", nil)
		t.Request = ""
	}
}

// answered returns the monitor's request, if a person has answered it.
func (t *turn) answered() (request store.Request, ok bool) {
	if t.Request == "" {
		return request, false
	}
	request, err := t.tx.Request(subjectOf(t.id), t.Request)
	t.keep(err)
	return request, request.State == store.Answered
}

// verdictIsFinal reports whether no later check could overturn the episode. A
// run can be started again, and a probe that failed can recover.
func (r *record) verdictIsFinal() bool {
	switch r.Spec.Source.Type {
	case TypeJob, TypeProcess:
		return r.Trigger.Settled()
	case TypeProbe:
		return r.Trigger == controller.Done
	}
	return false
}

// needsConfirming reports whether an answer approves something for work that
// has not been looked at lately, and may have moved on.
func (t *turn) needsConfirming(request store.Request) bool {
	now := t.tx.Now
	if now.Sub(t.Checked) <= time.Duration(t.Spec.Every) || now.Sub(t.Confirmed) < confirmedFor || t.verdictIsFinal() {
		return false
	}
	proposal, approved := t.decode(request)
	return approved && (t.Spec.Source.Type != TypeGitHub || proposal.Type != ActionRerun) // that one looks for itself
}

func (t *turn) decode(request store.Request) (proposal Proposal, approved bool) {
	var answer string
	t.keep(json.Unmarshal(request.Action, &proposal))
	t.keep(json.Unmarshal(request.Answer, &answer))
	return proposal, answer == answerApprove
}

// actCanWait reports whether the work comes before the next look at a command that is running.
func (t *turn) actCanWait() bool {
	checkIsDue := t.Ended == "" && !t.Trigger.Settled() && t.tx.Now.Sub(t.Checked) >= time.Duration(t.Spec.Every)
	return t.Act.Started && (len(t.Chores) > 0 || checkIsDue && !t.Act.Waited)
}

// useAnswer spends the answer to the monitor's request.
func (t *turn) useAnswer(request store.Request) {
	_, err := t.tx.Use(subjectOf(t.id), request.ID)
	t.keep(err)
	proposal, approved := t.decode(request)
	if t.Request, t.Confirmed = "", (time.Time{}); approved {
		t.Act = &act{Proposal: proposal, Request: request.ID, Since: t.tx.Now, Job: marker.NewID()}
		t.note(eventActing, request.Prompt, map[string]string{"request": request.ID})
	} else if proposal.Remedy && !proposal.Advised {
		t.Declined = true
	}
}

// acted closes the act. A pin is that of a new attempt to follow.
func (t *turn) acted(outcome, pin string, failed bool) {
	done, event := t.Act, eventActed
	if t.Act = nil; failed {
		event = eventActFailed
	}
	outcome = done.Type + ": " + outcome
	t.note(event, outcome, map[string]string{"request": done.Request})
	// A remedy may outlast the stall that it was for.
	if done.Remedy && t.Trigger != "" && !t.Since.After(done.Since) {
		// A stall gets as long to end as it took to begin.
		wait := min(time.Duration(t.Spec.Every), 2*time.Second)
		if t.Trigger == controller.Stalled && !failed {
			wait = t.stallThreshold()
		}
		t.Remedies, t.Consulted, t.Judge = append(t.Remedies, outcome), false, t.tx.Now.Add(wait)
	}
	if pin != "" {
		t.newAttempt(pin)
	}
}

func (r *record) stallThreshold() time.Duration {
	if job := r.Reading.Job; job != nil && job.StallAfter != nil {
		return time.Duration(*job.StallAfter)
	}
	return time.Duration(r.Spec.Deadlines.Stalled)
}
