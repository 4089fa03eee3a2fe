package monitortest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"
)

// The tokens that GitHub accepts. Only WriteToken may rerun.
const (
	ReadToken  = "planted-read-7f3a9c1e"
	WriteToken = "planted-write-b8d2e640"
)

// A Run is a workflow run in the repository octo/app.
type Run struct {
	// Conclusion is "" while the run is in progress.
	Conclusion string
	Attempt    int
	Started    time.Time
	// Jobs is how many it has, at least one. All but the last have succeeded.
	Jobs int
	// Steps is how many steps the last job has completed.
	Steps int
	Log   string
	// AfterRerun is the conclusion that a rerun has at once.
	AfterRerun string
	// Reruns counts the authorized requests to rerun it.
	Reruns int
}

// GitHub serves the REST endpoints for a run, an attempt's jobs, a job's log
// and the rerun of failed jobs.
type GitHub struct {
	*Recorder
	// Storage is the other server, to which a request for a log is redirected.
	Storage *Recorder
	runs    map[string]*Run
}

// NewGitHub serves until the test ends.
func NewGitHub(t testing.TB) *GitHub {
	g, mux := &GitHub{runs: map[string]*Run{}}, http.NewServeMux()
	g.Storage = NewRecorder(t, func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, g.Change(request.URL.Path[1:], nil).Log)
	})
	handle := func(pattern string, serve func(http.ResponseWriter, *http.Request, *Run)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
			g.mu.Lock()
			defer g.mu.Unlock()
			switch run, token := g.runs[request.PathValue("id")], request.Header.Get("Authorization"); {
			case token != "Bearer "+ReadToken && token != "Bearer "+WriteToken:
				reply(w, http.StatusUnauthorized, map[string]string{"message": "Bad credentials"})
			case run == nil:
				reply(w, http.StatusNotFound, map[string]string{"message": "Not Found"})
			default:
				serve(w, request, run)
			}
		})
	}
	handle("GET /repos/octo/app/actions/runs/{id}", serveRun)
	handle("GET /repos/octo/app/actions/runs/{id}/attempts/{attempt}/jobs", serveJobs)
	handle("POST /repos/octo/app/actions/runs/{id}/rerun-failed-jobs", serveRerun)
	// A run's last job has the run's id.
	handle("GET /repos/octo/app/actions/jobs/{id}/logs", func(w http.ResponseWriter, request *http.Request, _ *Run) {
		http.Redirect(w, request, g.Storage.URL+"/"+request.PathValue("id"), http.StatusFound)
	})
	g.Recorder = NewRecorder(t, mux.ServeHTTP)
	return g
}

// Add makes a run, and returns its id.
func (g *GitHub) Add(run Run) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	run.Attempt, run.Jobs, run.Started = max(run.Attempt, 1), max(run.Jobs, 1), cmp.Or(run.Started, time.Now())
	id := strconv.Itoa(len(g.runs) + 1)
	g.runs[id] = &run
	return id
}

// Change edits a run, unless edit is nil, and returns it.
func (g *GitHub) Change(id string, edit func(*Run)) Run {
	g.mu.Lock()
	defer g.mu.Unlock()
	if edit != nil {
		edit(g.runs[id])
	}
	return *g.runs[id]
}

// Source is the source of a spec for a run, with its tokens in GH_READ and GH_WRITE.
func (g *GitHub) Source(id string) string {
	return fmt.Sprintf("source: {type: github_actions, reference: octo/app/%s, api_url: %q, credential_ref: env:GH_READ, write_credential_ref: env:GH_WRITE}\n", id, g.URL)
}

func standing(conclusion string) map[string]any {
	if conclusion == "" {
		return map[string]any{"status": "in_progress", "conclusion": nil, "completed_at": nil}
	}
	return map[string]any{"status": "completed", "conclusion": conclusion}
}

func serveConditionally(w http.ResponseWriter, request *http.Request, body any) {
	content, _ := json.Marshal(body)
	etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(content))
	if w.Header().Set("Etag", etag); request.Header.Get("If-None-Match") == etag {
		w.WriteHeader(http.StatusNotModified)
	} else {
		reply(w, http.StatusOK, body)
	}
}

func serveRun(w http.ResponseWriter, request *http.Request, run *Run) {
	body := standing(run.Conclusion)
	body["run_attempt"], body["run_started_at"], body["updated_at"] = run.Attempt, run.Started, run.Started
	serveConditionally(w, request, body)
}

func serveJobs(w http.ResponseWriter, request *http.Request, run *Run) {
	size, _ := strconv.Atoi(cmp.Or(request.FormValue("per_page"), "30"))
	page, _ := strconv.Atoi(cmp.Or(request.FormValue("page"), "1"))
	jobs := []any{}
	for i := (page - 1) * size; i < min(page*size, run.Jobs); i++ {
		job := standing("success")
		if i == run.Jobs-1 {
			var steps []any
			for range run.Steps {
				steps = append(steps, standing("success"))
			}
			job = standing(run.Conclusion)
			job["id"], job["steps"] = json.Number(request.PathValue("id")), steps
		}
		job["name"], job["started_at"] = fmt.Sprint("job ", i+1), run.Started
		jobs = append(jobs, job)
	}
	if page*size < run.Jobs {
		address := fmt.Sprintf("http://%s%s?per_page=%d&page=", request.Host, request.URL.Path, size)
		w.Header().Set("Link", fmt.Sprintf(`<%s1>; rel="first", <%[1]s%d>; rel="next"`, address, page+1))
	}
	serveConditionally(w, request, map[string]any{"total_count": run.Jobs, "jobs": jobs})
}

func serveRerun(w http.ResponseWriter, request *http.Request, run *Run) {
	if request.Header.Get("Authorization") != "Bearer "+WriteToken {
		reply(w, http.StatusForbidden, map[string]string{"message": "Resource not accessible by personal access token"})
		return
	}
	run.Reruns, run.Attempt, run.Conclusion, run.Started = run.Reruns+1, run.Attempt+1, run.AfterRerun, time.Now()
	reply(w, http.StatusCreated, struct{}{})
}
