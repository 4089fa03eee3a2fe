package run

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"jobmon/controller/config"
	"jobmon/controller/run/plan"
	"jobmon/controller/store"
)

// Kind is the kind of a run's leases, requests and events in the store.
const Kind = "run"

// stageRow is the lane number of a stage's own row.
const stageRow = -1

func subject(id string) store.Subject { return store.Subject{Kind: Kind, ID: id} }

// resolve returns the id of the run that an id or a unique prefix of one names.
func resolve(tx *store.Tx, ref string) (string, error) {
	ids, err := store.Select(tx, store.Itself[string], `SELECT id FROM runs WHERE id >= ?1 AND id < ?1 || '~' LIMIT 2`, ref)
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0 || ref == "":
		return "", &store.NotFoundError{Kind: Kind, ID: ref}
	case len(ids) > 1:
		return "", fmt.Errorf("%q begins the ids of several runs, such as %s and %s", ref, ids[0], ids[1])
	}
	return ids[0], nil
}

func load(tx *store.Tx, ref string) (*state, error) {
	id, d, err := loadDefinition(tx, ref)
	if err != nil {
		return nil, err
	}
	p, err := plan.Restore(d.Path, d.Source)
	if err != nil {
		return nil, fmt.Errorf("read the plan stored with run %s: %w", id, err)
	}
	s := newState(id, d, p)
	return s, s.refresh(tx)
}

func loadDefinition(tx *store.Tx, ref string) (id string, d definition, err error) {
	if id, err = resolve(tx, ref); err == nil {
		err = tx.QueryRow(`SELECT body FROM run_definitions WHERE run = ?`, id).Scan(store.JSON(&d))
	}
	return id, d, err
}

// refresh reads what others have written since.
func (s *state) refresh(tx *store.Tx) error {
	s.now = tx.Now
	var version int64
	err := tx.QueryRow(`SELECT version, head FROM runs WHERE id = ? AND version > ?`, s.id, s.version).Scan(&version, &s.storedHead)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	s.head = head{}
	if err := store.JSON(&s.head).Scan(s.storedHead); err != nil {
		return err
	}
	s.setLimits(s.Limits)
	type hostRow struct {
		name     string
		settings config.Host
	}
	hosts, err := store.Select(tx, func(h *hostRow) []any { return []any{&h.name, store.JSON(&h.settings)} },
		`SELECT name, settings FROM run_hosts WHERE run = ? AND version > ?`, s.id, s.version)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		s.hosts[host.name] = host.settings
	}
	nodes, err := store.Select(tx, func(n *nodeRow) []any { return []any{&n.generation, &n.step, &n.lane, &n.body} },
		`SELECT generation, step, lane, body FROM run_nodes INDEXED BY run_nodes_by_version WHERE run = ? AND version > ?`, s.id, s.version)
	if err != nil {
		return err
	}
	slices.SortFunc(nodes, func(a, b nodeRow) int { return cmp.Or(a.generation-b.generation, a.lane-b.lane) })
	for _, node := range nodes {
		if err := s.adopt(node); err != nil {
			return fmt.Errorf("read step %s of run %s: %w", node.step, s.id, err)
		}
	}
	s.version = version
	return nil
}

type nodeRow struct {
	generation, lane int
	step             string
	body             []byte
}

// adopt takes a row in. A stage's row comes before those of its lanes.
func (s *state) adopt(node nodeRow) error {
	step := s.plan.Step(node.step)
	if step == nil {
		return errors.New("the plan has no such step")
	}
	owner := s.stageAt(node.step, node.generation)
	if owner == nil || owner.generation != node.generation {
		owner = s.addStage(step, node.generation)
	}
	switch {
	case node.lane == stageRow:
		*owner = stage{step: step, generation: owner.generation, lanes: owner.lanes}
		return json.Unmarshal(node.body, owner)
	case node.lane == len(owner.lanes):
		owner.lanes = append(owner.lanes, &Lane{})
	case node.lane > len(owner.lanes) || node.lane < 0:
		return errors.New("a lane is missing")
	}
	lane := owner.lanes[node.lane]
	*lane = Lane{stage: owner}
	defer s.index(lane)
	return json.Unmarshal(node.body, lane)
}

// create stores a new run.
func (s *state) create(tx *store.Tx) error {
	var parent any
	if s.ForkedFrom != nil {
		parent = s.ForkedFrom.Run
	}
	if _, err := tx.Exec(`INSERT INTO runs (id, plan, status, origin, forked_from, busy, version, summary, head) VALUES (?, ?, '', ?, ?, 0, 0, '', '')`,
		s.id, s.plan.Name, s.Origin, parent); err != nil {
		return err
	}
	if _, err := tx.Exec(`INSERT INTO run_definitions (run, body) VALUES (?, ?)`, s.id, store.JSON(s.definition)); err != nil {
		return err
	}
	return s.save(tx)
}

// save writes what has changed. After an error the state must be loaded anew.
func (s *state) save(tx *store.Tx) error {
	if err := s.keepMonitor(tx); err != nil {
		return err
	}
	head, err := json.Marshal(s.head)
	c := s.changes
	if err != nil || string(head) == s.storedHead && len(c.stages)+len(c.lanes)+len(c.hosts)+len(c.events) == 0 {
		return err
	}
	s.version++
	s.storedHead = string(head)
	s.forgetChanges()
	if _, err := tx.Exec(`UPDATE runs SET status = ?, busy = ?, version = ?, summary = ?, head = ? WHERE id = ?`,
		s.Condition, s.Busy, s.version, store.JSON(storedSummary{s.summary(), s.clock, s.limits.WallClock}), s.storedHead, s.id); err != nil {
		return err
	}
	for _, name := range c.hosts {
		if _, err := tx.Exec(`INSERT INTO run_hosts (run, name, settings, version) VALUES (?, ?, ?, ?)`, s.id, name, store.JSON(s.hosts[name]), s.version); err != nil {
			return err
		}
	}
	for _, e := range c.events {
		if _, err := tx.Append(subject(s.id), e.kind, e.message, e.data); err != nil {
			return err
		}
	}
	return s.saveNodes(tx, c)
}

func (s *state) saveNodes(tx *store.Tx, c changes) error {
	put, err := tx.Prepare(`INSERT INTO run_nodes (run, generation, step, lane, attention, version, body) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET attention = excluded.attention, version = excluded.version, body = excluded.body`)
	if err != nil {
		return err
	}
	defer put.Close()
	for changed := range c.stages {
		if _, err := put.Exec(s.id, changed.generation, changed.step.ID, stageRow, false, s.version, store.JSON(changed)); err != nil {
			return err
		}
	}
	// Questions are shown in the order that they are stored.
	for _, lane := range slices.SortedFunc(maps.Keys(c.lanes), func(a, b *Lane) int {
		return cmp.Or(cmp.Compare(a.stage.step.ID, b.stage.step.ID), a.Index-b.Index)
	}) {
		if err := s.keepRequest(tx, lane); err != nil {
			return err
		}
		attention := lane.State == StateWaiting || lane.State == StateQuarantined && !lane.stage.Superseded
		if _, err := put.Exec(s.id, lane.stage.generation, lane.stage.step.ID, lane.Index, attention, s.version, store.JSON(lane)); err != nil {
			return err
		}
	}
	return nil
}

// keepRequest sees that a lane has an open request exactly while it waits.
func (s *state) keepRequest(tx *store.Tx, lane *Lane) error {
	if id := lane.Request; lane.State != StateWaiting && id != "" {
		lane.Request = ""
		return tx.Withdraw(subject(s.id), id)
	} else if lane.State != StateWaiting || id != "" {
		return nil
	}
	asked := pinned{Target: lane.target(), Work: lane.Work}
	key := fmt.Sprintf("%s.%d.%d.%d", asked.Step, asked.Generation, lane.Index, lane.Asked)
	request, err := tx.Ask(subject(s.id), key, lane.questionType(), oneLine("%s", lane.Work.Question), asked)
	lane.Request = request.ID
	return err
}
