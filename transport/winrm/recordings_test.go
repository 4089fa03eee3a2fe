package winrm

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/goccy/go-yaml"

	"jobmon/transport"
)

const recordingsDir = "../../../shared/winrm-recordings"

type exchange struct {
	Request  string
	Response string
	Failure  struct{ Code int } `yaml:"transport_error"`
}

// recordings returns exchanges with real Windows by file name, or nil.
func recordings(t testing.TB) map[string][]exchange {
	entries, err := os.ReadDir(recordingsDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]exchange{}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".yml" {
			continue
		}
		content, err := os.ReadFile(filepath.Join(recordingsDir, entry.Name()))
		var file struct{ Messages []exchange }
		if err := cmp.Or(err, yaml.Unmarshal(content, &file)); err != nil {
			t.Fatal(err)
		}
		all[entry.Name()] = file.Messages
	}
	return all
}

// Each recording is played to the whole client, which must make the same requests,
// with the same ids, as the recorded client.
func TestRecordings(t *testing.T) {
	t.Parallel()
	all := recordings(t)
	if all == nil {
		t.Skip("the WinRM recordings are not at " + recordingsDir)
	}
	cases := map[string]struct {
		stdin, stdout string
		exit          transport.Exit
		failure       string
	}{
		"standard.yml":          {stdout: "hi\r\n"},
		"stderr_rc.yml":         {stdout: "out \r\n", exit: transport.Exit{Code: 1, Stderr: "err \r\n"}},
		"operation_timeout.yml": {stdout: "hi\nhi again\n"},
		"send.yml":              {stdin: `Write-Host "output 1";Write-Host "output 2";`, stdout: "output 1\noutput 2\n"},
		"bad_cmd_id.yml":        {failure: "the shell is gone: fault 2150858843: The WS-Management service cannot process"},
	}
	if len(all) != len(cases) {
		t.Errorf("there are %d recordings and %d expectations", len(all), len(cases))
	}
	for name, want := range cases {
		t.Run(name, func(t *testing.T) {
			host, counts := replay(t, all[name], want.failure != "")
			c := mustConnect(t, host.endpoint(t))
			stdout, exit, err := transport.Run(t.Context(), c, "recorded", []byte(want.stdin))
			if want.failure != "" {
				wantError(t, err, transport.Unreachable, want.failure)
				counts["Signal"] = 0 // An unknown command is not signaled.
			} else if err != nil {
				t.Fatal(err)
			}
			if stdout != want.stdout || exit != want.exit {
				t.Errorf("got %q and %+v, want %q and %+v", stdout, exit, want.stdout, want.exit)
			}
			_ = c.Close()
			host.expect(t, counts)
		})
	}
}

func replay(t *testing.T, exchanges []exchange, wrongCommandID bool) (*scriptedHost, map[string]int) {
	steps, counts, inputEnded := map[string][]step{}, map[string]int{}, make(chan struct{})
	for _, recorded := range exchanges {
		var want seen
		if err := xml.Unmarshal([]byte(recorded.Request), &want); err != nil {
			t.Fatal(err)
		}
		// The client reports nothing of Signal and Delete, so read each reply directly too.
		_, err := parseReply([]byte(recorded.Response), want.Action+"Response")
		if failed := recorded.Failure.Code != 0; isFault(err) != failed || (err != nil) != failed {
			t.Errorf("%s with status %d: %v", want.operation(), recorded.Failure.Code, err)
		}
		next := step(func(w http.ResponseWriter, r *http.Request, got seen) {
			if got.Action != want.Action || got.Shell != want.Shell || got.Input.CommandID != want.Input.CommandID ||
				got.Input.End != want.Input.End || got.Polled != want.Polled && !wrongCommandID {
				t.Errorf("the client sent %+v, want %+v", got, want)
			}
			answerWith(cmp.Or(recorded.Failure.Code, http.StatusOK), recorded.Response)(w, r, got)
		})
		switch {
		case want.Input.End:
			next = opening(inputEnded, next)
		case want.operation() == "Receive" && counts["Send"] > 0:
			next = after(inputEnded, next)
		}
		steps[want.operation()] = append(steps[want.operation()], next)
		counts[want.operation()]++
	}
	return newScriptedHost(t, steps), counts
}
