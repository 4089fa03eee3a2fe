package main

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"jobmon/controller"
	"jobmon/controller/store"
	"jobmon/internal/lab"
)

// controller is the Go API, with the user's settings and state.
func (u *user) controller() *controller.Controller {
	api, err := controller.New(controller.Options{ConfigDir: u.stateDir(), StateDir: u.stateDir(), SSHConfig: u.sshConfig})
	u.b.check(err)
	u.b.Cleanup(api.Close)
	return api
}

func (u *user) store() *store.Store {
	db, err := store.Open(u.b.Context(), u.stateDir())
	u.b.check(err)
	u.b.Cleanup(db.Close)
	return db
}

// ui serves the page and the HTTP API until the group ends, and returns the page's address.
func (u *user) ui() string {
	ui := u.jobmon("ui", "--no-open", "--listen", "127.0.0.1:0").start()
	u.b.Cleanup(func() { _ = ui.cmd.Wait() })
	lab.Eventually(u.b, "the address", func() bool { return ui.hasPrinted("token=") })
	return firstLine(string(u.b.readAll(ui.out)))
}

// An httpAPI is a client of one user's server.
type httpAPI struct {
	b           *bench
	base, token string
}

func (u *user) httpAPI() httpAPI {
	page := u.ui()
	address, err := url.Parse(page)
	u.b.check(err)
	_, token, _ := strings.Cut(page, "token=")
	return httpAPI{u.b, "http://" + address.Host + "/api", token}
}

// call sends a request, written "METHOD PATH [BODY]", whose reply must be a success that holds the text.
func (a httpAPI) call(line, want string) string {
	a.b.Helper()
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	if method == http.MethodPost {
		body = cmp.Or(body, "{}")
	}
	request, err := http.NewRequestWithContext(a.b.Context(), method, a.base+path, strings.NewReader(body))
	a.b.check(err)
	request.Header.Set("Authorization", "Bearer "+a.token)
	response, err := (&http.Client{Timeout: patience}).Do(request)
	a.b.check(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	a.b.check(err)
	if response.StatusCode/100 != 2 || !bytes.Contains(reply, []byte(want)) {
		a.b.Fatalf("%s: %s; want a success with %q\n%.2000s", line, response.Status, want, reply)
	}
	return string(reply)
}

// await repeats a GET until a path in its JSON leads to a value, and returns that.
func (a httpAPI) await(route, path string) string {
	a.b.Helper()
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		reply := a.call("GET "+route, "")
		if value := gjson.Get(reply, path).String(); value != "" {
			return value
		} else if time.Since(began) > patience/2 {
			a.b.Fatalf("%s never had %s:\n%.2000s", route, path, reply)
		}
	}
}
