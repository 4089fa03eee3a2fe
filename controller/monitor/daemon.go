package monitor

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobmon/controller"
	"jobmon/controller/monitor/hosts"
	"jobmon/controller/store"
	"jobmon/internal/secret"
)

func variablesPath(stateDir string) string { return filepath.Join(stateDir, "daemon-variables") }

// PublishVariables lets other commands know which variables the daemon has. It
// writes their names only.
func PublishVariables(stateDir string) error {
	var names []string
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); value != "" {
			names = append(names, name)
		}
	}
	return os.WriteFile(variablesPath(stateDir), []byte(strings.Join(names, "\n")), 0o600)
}

// Obstacles is what would keep a new monitor from working.
type Obstacles struct {
	NoDaemon bool `json:"no_daemon"`
	// Variables hold its secrets, and are not known to be in the daemon's environment.
	Variables []string `json:"variables,omitempty"`
}

// ObstaclesTo looks at a spec as this process would use it. It needs no database.
func ObstaclesTo(stateDir string, spec *Spec) Obstacles {
	obstacles := Obstacles{NoDaemon: !store.Present(stateDir, store.DaemonRole)}
	refs := spec.secrets()
	if access := spec.Source.Access; access != nil && !isLocal(access) && os.Getenv(controller.PasswordVariable) != "" {
		refs = append(refs, access.Password())
	}
	var published []byte
	if len(refs) > 0 && !obstacles.NoDaemon {
		published, _ = os.ReadFile(variablesPath(stateDir)) // with no list, none is known
	}
	for _, ref := range refs {
		if name, ok := variableOf(ref); ok && !slices.Contains(append(strings.Split(string(published), "\n"), obstacles.Variables...), name) {
			obstacles.Variables = append(obstacles.Variables, name)
		}
	}
	return obstacles
}

// variableOf gives no name that is unset here, since a shell may have put the secret in its place.
func variableOf(ref secret.Ref) (string, bool) {
	name, ok := strings.CutPrefix(string(ref), "env:")
	return name, ok && (os.Getenv(name) != "" || name == strings.ToUpper(name))
}

// ObstaclesToLaunch is ObstaclesTo for the monitor of a job on a host.
func ObstaclesToLaunch(stateDir string, host *controller.Host) Obstacles {
	access := hosts.AccessTo(host)
	access.Host.SudoPasswordRef = "" // watching needs none
	return ObstaclesTo(stateDir, &Spec{Source: SourceSpec{Access: access}})
}
