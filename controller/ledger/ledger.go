// Package ledger is a controller's own memory of one host's jobs. The host
// holds the truth; the ledger only says what was last seen there, and what its
// user has allowed. It needs no database, and jobmon works on without it.
package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"jobmon/internal/atomicfile"
	"jobmon/marker"
	"jobmon/readiness"
)

// A Ledger is safe for concurrent use, also by several processes.
type Ledger struct {
	dir string
	// unsaved holds what the disk would not take, for as long as this process lives.
	unsaved sync.Map
}

// Open returns the ledger of the host that the key identifies.
func Open(stateDir, key string) *Ledger {
	return &Ledger{dir: filepath.Join(stateDir, "hosts", digest(key))}
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:10])
}

// A Sighting is the last observation of a job.
type Sighting struct {
	// At is by the controller's clock.
	At          time.Time           `json:"at"`
	Observation *marker.Observation `json:"observation"`
}

// A Launch is the user's word, given with a launch.
type Launch struct {
	// Probes are those that the user asked for, and Dir is where local ones run.
	Probes []string `json:"probes"`
	Dir    string   `json:"dir"`
	// Ready must be proved again in each boot; ReadyBoot is the last in which it was.
	Ready     []string `json:"ready,omitempty"`
	ReadyBoot string   `json:"ready_boot,omitempty"`
}

// An Outage is a time in which the host cannot be read.
type Outage struct {
	// Boot is the boot that it began in. Asked is true if the user asked for a restart.
	Boot  string `json:"boot"`
	Asked bool   `json:"asked,omitempty"`
	// Steps is the most readiness steps that have passed, first at Advanced.
	Steps    int       `json:"steps"`
	Advanced time.Time `json:"advanced"`
}

const (
	sightingPrefix = "seen-"
	launchPrefix   = "launch-"
	outageFile     = "outage"
)

func pointer(name string) string { return "newest-" + digest(name) }

func (l *Ledger) write(name string, value any) {
	sealed, err := marker.Seal(value)
	if err != nil {
		return
	}
	if atomicfile.Write(filepath.Join(l.dir, name), sealed) != nil {
		l.unsaved.Store(name, sealed)
	} else {
		l.unsaved.Delete(name)
	}
}

func read[T any](l *Ledger, name string) *T {
	var sealed []byte
	if kept, ok := l.unsaved.Load(name); ok {
		sealed = kept.([]byte)
	} else {
		sealed, _ = os.ReadFile(filepath.Join(l.dir, name))
	}
	value := new(T)
	if marker.Unseal(sealed, value) != nil {
		return nil
	}
	return value
}

func (l *Ledger) remove(name string) {
	l.unsaved.Delete(name)
	_ = os.Remove(filepath.Join(l.dir, name))
}

// Saw records an observation, whose id must be valid.
func (l *Ledger) Saw(o *marker.Observation) {
	brief := *o
	// The command, the environment and the output are not the controller's to keep.
	brief.Job.Spec.Command, brief.Job.Spec.Env, brief.Job.Spec.Cleanup, brief.Tail, brief.State.Outputs = nil, nil, "", nil, nil
	l.write(sightingPrefix+o.Job.Spec.ID, Sighting{At: time.Now(), Observation: &brief})
}

// SetNewest records the newest job of a name, or for "" of the host.
func (l *Ledger) SetNewest(name, id string) {
	if current := read[string](l, pointer(name)); current == nil || *current != id {
		l.write(pointer(name), id)
	}
}

// An Unstarted is a launch that did not succeed.
type Unstarted struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
}

// SetUnstarted records such a launch under its name and as the host's newest.
func (l *Ledger) SetUnstarted(id, name string) {
	for _, name := range []string{"", name} {
		l.write("unstarted-"+digest(name), Unstarted{ID: id, At: time.Now()})
	}
}

// Unstarted returns the last such launch of a name, or for "" of the host, or nil.
func (l *Ledger) Unstarted(name string) *Unstarted {
	return read[Unstarted](l, "unstarted-"+digest(name))
}

// OfferNewest makes a launched job the newest of its name and of the host, if
// it is fresh or no newer one is known.
func (l *Ledger) OfferNewest(o *marker.Observation, fresh bool) {
	for _, name := range []string{"", o.Job.Spec.Name} {
		if id := read[string](l, pointer(name)); !fresh && id != nil {
			if known := l.Sighting(*id); known != nil && known.Observation.State.Started.Wall.After(o.State.Started.Wall) {
				continue
			}
		}
		l.SetNewest(name, o.Job.Spec.ID)
		l.remove("unstarted-" + digest(name))
	}
}

// Sighting returns the last sighting of the job with that id, or nil.
func (l *Ledger) Sighting(id string) *Sighting {
	if marker.ValidateID(id) != nil {
		return nil
	}
	if seen := read[Sighting](l, sightingPrefix+id); seen != nil && seen.Observation != nil {
		return seen
	}
	return nil
}

// Find returns the last sighting of the job that a reference stood for, or nil.
func (l *Ledger) Find(ref string) *Sighting {
	if seen := l.Sighting(ref); seen != nil {
		return seen
	}
	if id := read[string](l, pointer(ref)); id != nil {
		return l.Sighting(*id)
	}
	if ref == "" {
		return nil
	}
	entries, _ := os.ReadDir(l.dir)
	var matches []string
	for _, entry := range entries {
		if id, ok := strings.CutPrefix(entry.Name(), sightingPrefix); ok && strings.HasPrefix(id, ref) {
			matches = append(matches, id)
		}
	}
	if len(matches) != 1 {
		return nil
	}
	return l.Sighting(matches[0])
}

// Forget drops all that is known of a job, whose id must be valid.
func (l *Ledger) Forget(id string) {
	l.remove(sightingPrefix + id)
	l.remove(launchPrefix + id)
}

// SetLaunch records the user's word for a job, whose id must be valid.
func (l *Ledger) SetLaunch(id string, launch *Launch) { l.write(launchPrefix+id, launch) }

// AddLaunch is SetLaunch that takes back no earlier word: the id may belong to
// a job that this launch will be refused for.
func (l *Ledger) AddLaunch(id string, launch *Launch) {
	merged := *launch
	merged.Probes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(launch.Probes, l.Launch(id).Probes))))
	l.SetLaunch(id, &merged)
}

// Launch returns the user's word for a job, which may be none.
func (l *Ledger) Launch(id string) *Launch {
	return cmp.Or(read[Launch](l, launchPrefix+id), &Launch{})
}

// A Climb is the steps that were proved in one boot.
type Climb struct {
	At    time.Time        `json:"at"`
	Steps []readiness.Step `json:"steps"`
}

// Climbed records a ladder that passed to its top, if none in that boot was higher.
func (l *Ledger) Climbed(boot string, steps []readiness.Step) {
	if best := l.Climb(boot); best == nil || len(steps) > len(best.Steps) {
		l.write("boot-"+digest(boot), Climb{At: time.Now().UTC(), Steps: steps})
	}
}

// Climb returns the highest ladder of a boot, or nil.
func (l *Ledger) Climb(boot string) *Climb { return read[Climb](l, "boot-"+digest(boot)) }

// SetOutage records an outage.
func (l *Ledger) SetOutage(outage *Outage) { l.write(outageFile, outage) }

// Outage returns the outage under way, or nil.
func (l *Ledger) Outage() *Outage { return read[Outage](l, outageFile) }

// EndOutage records that the host is back.
func (l *Ledger) EndOutage() { l.remove(outageFile) }
