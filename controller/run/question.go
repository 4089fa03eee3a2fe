package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"jobmon/controller/config"
	"jobmon/controller/run/plan"
	"jobmon/controller/store"
)

// A Decision is what a person makes of a question.
type Decision string

// The decisions.
const (
	DecideApprove Decision = "approve"
	DecideChanges Decision = "request-changes"
	DecideReject  Decision = "reject"
	DecideEdit    Decision = "edit"
	DecideAnswer  Decision = "answer"
)

func checkNote(note string) error {
	const limit = 4000
	if len(note) > limit || strings.ContainsRune(note, 0) {
		return fmt.Errorf("a note is text of at most %d bytes", limit)
	}
	return nil
}

// An Answer is a decision with its terms.
type Answer struct {
	Decision Decision `json:"decision"`
	// Value answers an ask step, as it would be typed; nil takes the default.
	Value *string `json:"value,omitempty"`
	// Command takes the place of the one under review.
	Command []string `json:"command,omitempty"`
	// Note goes to the next generation of a request for changes.
	Note string `json:"note,omitempty"`
	By   string `json:"by,omitempty"`
}

// A Question waits for a person.
type Question struct {
	// ID is that of its request.
	ID string `json:"id"`
	Target
	// Label names its lane.
	Label string `json:"label"`
	// Type is ask, review or approve.
	Type      string     `json:"type"`
	Prompt    string     `json:"prompt"`
	Decisions []Decision `json:"decisions"`
	// Field describes the value that an ask step wants, and Work is what a
	// review is about.
	Field *plan.Field `json:"field,omitempty"`
	Work  *plan.Work  `json:"work,omitempty"`
}

// pinned is a request's action: exactly what the answer is about.
type pinned struct {
	Target
	Work *plan.Work `json:"work"`
}

func (l *Lane) questionType() string {
	if l.stage.step.Kind == plan.KindJob {
		return "review"
	}
	return string(l.stage.step.Kind)
}

// question returns nil for a lane that does not wait.
func (s *state) question(lane *Lane) *Question {
	if lane.State != StateWaiting {
		return nil
	}
	q := &Question{ID: lane.Request, Target: lane.target(), Label: lane.label(), Type: lane.questionType(), Prompt: oneLine("%s", lane.Work.Question)}
	switch step := lane.stage.step; {
	case step.Kind == plan.KindAsk:
		q.Decisions, q.Field = []Decision{DecideAnswer}, &step.Ask.Field
	case step.Kind == plan.KindJob:
		q.Decisions, q.Work = []Decision{DecideApprove, DecideEdit, DecideReject}, lane.Work
	case len(step.Revise) > 0 && s.noMoreGenerations() == "":
		q.Decisions = []Decision{DecideApprove, DecideChanges, DecideReject}
	default:
		q.Decisions = []Decision{DecideApprove, DecideReject}
	}
	return q
}

// A Reply is an answer to one question: that with the id Request, or else the
// only open one within the Target.
type Reply struct {
	Request string `json:"request,omitempty"`
	Target
	Answer
}

// An AnsweredError means that a question has its answer already.
type AnsweredError struct {
	ID     string    `json:"id"`
	Answer Answer    `json:"answer"`
	At     time.Time `json:"answered_at"`
}

// Request returns the error's part in a controller.ErrorReport.
func (e *AnsweredError) Request() any { return e }

func (e *AnsweredError) Error() string {
	return fmt.Sprintf("question %s was already answered at %s: %s", e.ID, e.At.Format(time.RFC3339), e.Answer)
}

func (a Answer) String() string {
	deed := map[Decision]string{DecideApprove: "approved", DecideChanges: "changes requested", DecideReject: "rejected"}[a.Decision]
	if a.Decision == DecideEdit {
		deed = "edited to " + plan.Text(a.Command)
	} else if a.Value != nil {
		deed = fmt.Sprintf("answered %.200q", *a.Value)
	}
	return oneLine("%s", byWhom(deed, a.By, a.Note))
}

// Answer decides a question. A second answer gives an *AnsweredError, which
// shows the first, and a bad value a *plan.InputError.
func (v *Service) Answer(ctx context.Context, run string, reply Reply) (*Status, error) {
	return v.change(ctx, run, func(tx *store.Tx, s *state) error {
		request, asked, err := s.findRequest(tx, reply)
		if err != nil {
			return err
		}
		_, lane, err := s.find(asked.Target)
		if err != nil {
			return err
		}
		hosts, answer := &hostBook{v.api, map[string]config.Host{}}, reply.Answer
		if err := s.checkAnswer(lane, &answer, plan.Place{Hosts: hosts.expand}); err != nil {
			return err
		}
		if _, err := tx.Answer(subject(s.id), request.ID, answer.By, answer); err != nil {
			return err
		}
		for name, settings := range hosts.named {
			s.pin(name, settings)
		}
		lane.Work = asked.Work
		s.decide(lane, answer)
		_, err = tx.Use(subject(s.id), request.ID)
		return err
	})
}

// findRequest returns the pending request that a reply means.
func (s *state) findRequest(tx *store.Tx, reply Reply) (request store.Request, asked pinned, err error) {
	if s.plan.Step(reply.Request) != nil && reply.Step == "" {
		reply.Request, reply.Step = "", reply.Request
	}
	of, _, err := s.find(reply.Target)
	if err != nil {
		return request, asked, err
	}
	all, err := tx.Requests(subject(s.id), "")
	if err != nil {
		return request, asked, err
	}
	var open []string
	var closed store.Request
	for _, candidate := range all {
		var about pinned
		if err := json.Unmarshal(candidate.Action, &about); err != nil {
			return request, asked, err
		}
		switch {
		case cmp.Or(reply.Request, candidate.ID) != candidate.ID, cmp.Or(reply.Step, about.Step) != about.Step, reply.Lane != nil && *reply.Lane != *about.Lane:
		case reply.Generation != 0 && of.generation != about.Generation:
		case candidate.State == store.Pending:
			request, asked, open = candidate, about, append(open, candidate.ID)
		case !candidate.AnsweredAt.Before(closed.AnsweredAt):
			closed = candidate
		}
	}
	switch {
	case len(open) > 1:
		err = &RefusedError{fmt.Sprintf("run %s has %d open questions", s.id, len(open)), "name one by its id, such as " + open[0] + ", or by its step and --lane"}
	case len(open) == 1:
	case !closed.AnsweredAt.IsZero():
		first := &AnsweredError{ID: closed.ID, At: closed.AnsweredAt}
		err = cmp.Or(json.Unmarshal(closed.Answer, &first.Answer), error(first))
	case closed.ID != "":
		err = &RefusedError{Reason: fmt.Sprintf("question %s was withdrawn, and the run is %s", closed.ID, s.Condition)}
	case reply.Request != "":
		err = &store.NotFoundError{Kind: "question or step", ID: reply.Request}
	default:
		err = &RefusedError{Reason: fmt.Sprintf("run %s has no such question open: it is %s", s.id, s.Condition)}
	}
	return request, asked, err
}

// checkAnswer refuses an answer that does not fit, and puts its value in its one spelling.
func (s *state) checkAnswer(lane *Lane, answer *Answer, place plan.Place) error {
	question := s.question(lane)
	switch decision := answer.Decision; {
	case decision == DecideChanges && len(lane.stage.step.Revise) > 0 && s.noMoreGenerations() != "":
		return &RefusedError{Reason: "cannot request changes: " + s.noMoreGenerations()}
	case decision == "":
		return fmt.Errorf("the answer needs a decision: those of %s are %v", lane.label(), question.Decisions)
	case !slices.Contains(question.Decisions, decision):
		return &RefusedError{Reason: fmt.Sprintf("%s takes no %.40q: its decisions are %v", lane.label(), decision, question.Decisions)}
	case (decision == DecideEdit) != (len(answer.Command) > 0), decision == DecideEdit && answer.Command[0] == "":
		return errors.New("an edit needs a command, and no other decision takes one")
	case decision != DecideAnswer && answer.Value != nil:
		return errors.New("only an answer takes a value")
	}
	if err := checkNote(answer.Note); err != nil || answer.Decision != DecideAnswer {
		return err
	}
	field := question.Field
	fault := &plan.InputError{Plan: s.plan.Name, Field: question.Step, Kind: string(field.Type), Origin: plan.SourceRun, Reason: "it needs a value"}
	text := cmp.Or(answer.Value, (*string)(field.Default))
	if text == nil {
		return fault
	}
	value, err := field.Accept(*text, place)
	if err != nil {
		fault.Value, fault.Reason = field.Shown(*text), err.Error()
		return fault
	}
	answer.Value = &value
	return nil
}

func (s *state) decide(lane *Lane, answer Answer) {
	lane.Answer, lane.Request = &answer, ""
	s.tellOfLane(lane, "answered", "%s", answer)
	switch of := lane.stage; {
	case answer.Decision == DecideReject:
		s.endLane(lane, StateRejected, answer.String())
		for _, other := range of.lanes {
			s.stop(other, stopCancel, "another lane was rejected")
		}
		s.endStage(of, StateRejected, answer.String())
		s.end(Blocked, lane.label()+" was "+answer.String())
	case answer.Decision == DecideChanges:
		s.endLane(lane, StateCanceled, answer.String())
		s.open(Generation{Origin: OriginChanges, Step: of.step.ID, From: of.step.Revise, Seed: s.seedFor(of.step.Seed), Note: answer.Note})
	case of.step.Kind == plan.KindJob:
		if answer.Decision == DecideEdit {
			edited := *lane.Work
			edited.Command, lane.Work = answer.Command, &edited
		}
		lane.State = StatePending
		s.touchLane(lane)
	default:
		s.endLane(lane, StateSucceeded, answer.String())
	}
}
