package winrm

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"jobmon/internal/pause"
	"jobmon/transport"
)

func TestFaultsAreReadByNumber(t *testing.T) {
	t.Parallel()
	for code, want := range map[uint32]struct {
		kind transport.Kind
		text string
	}{
		5:          {transport.Auth, "Administrators"},
		2150859173: {transport.Unreachable, "MaxShellsPerUser"},
		2150859174: {transport.Unreachable, "MaxConcurrentOperationsPerUser"},
		2150859179: {transport.Unreachable, "MaxConcurrentUsers"},
		2150859180: {transport.Auth, "AllowRemoteShellAccess"},
		1234:       {transport.Unreachable, "create a shell: fault 1234: Échec 2J\n"},
	} {
		t.Run(want.text, func(t *testing.T) {
			t.Parallel()
			var refusals []step
			for range 30 {
				refusals = append(refusals, faultWith(code))
			}
			_, err := newScriptedHost(t, map[string][]step{"Create": refusals}).endpoint(t).Connect(t.Context())
			if failure := wantError(t, err, want.kind, want.text); failure.PasswordRejected || !failure.PortOpen {
				t.Errorf("got %+v", failure)
			}
		})
	}
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]uint32{"3010": 3010, "3221225477": 0xc0000005, "-1073741819": 0xc0000005} {
		exit, err := newScriptedHost(t, map[string][]step{"Receive": {exitWith(text)}}).start(t).Wait()
		if err != nil || exit.Code != want {
			t.Errorf("%s: got %d, %v", text, exit.Code, err)
		}
	}
}

func TestDoubtfulOutputFailsTheProcess(t *testing.T) {
	t.Parallel()
	for want, answer := range map[string]step{
		"the connection was lost": hangUp,
		"no valid exit code":      exitWith(""),
		"ended with no valid":     exitWith("4294967296"),
		"damaged output":          succeedWith(`<ReceiveResponse><Stream Name="stdout">a!b</Stream></ReceiveResponse>`),
		"not SOAP":                answerWith(http.StatusOK, "<Envelope><Body>"),
		"unexpected action":       answerWith(http.StatusOK, envelope("other", "")),
		"larger than 4 MiB":       answerWith(http.StatusOK, strings.Repeat(" ", replyLimit+1)),
		"HTTP 503":                answerWith(http.StatusServiceUnavailable, ""),
		"redirects are not":       answerWith(http.StatusTemporaryRedirect, ""),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			host := newScriptedHost(t, map[string][]step{"Receive": {answer, exitWith("0")}})
			p := host.start(t)
			_, err := io.ReadAll(p)
			wantError(t, err, transport.Unreachable, want)
			_, err = p.Wait()
			wantError(t, err, transport.Unreachable, want)
			_ = p.Close()
			host.expect(t, map[string]int{"Receive": 1, "Delete": 1})
		})
	}
}

func TestDoubtfulInputIsNeverResent(t *testing.T) {
	t.Parallel()
	for want, answer := range map[string]step{
		"the connection was lost": hangUp,
		"2150858793":              faultWith(2150858793),
		"forgotten the login":     answerWith(http.StatusUnauthorized, ""),
	} {
		host := newScriptedHost(t, map[string][]step{"Send": {answer}})
		p := host.start(t)
		for range 2 {
			_, err := p.Write([]byte("once"))
			wantError(t, err, transport.Unreachable, want)
		}
		_, err := p.Wait()
		wantError(t, err, transport.Unreachable, want)
		_ = p.Close()
		host.expect(t, map[string]int{"Send": 1, "Delete": 1})
	}
}

func TestDoubtfulCommandIsNeverResent(t *testing.T) {
	t.Parallel()
	for want, answer := range map[string]step{
		"the connection was lost": hangUp,
		"2150858793":              faultWith(2150858793),
		"forgotten the login":     answerWith(http.StatusBadRequest, ""),
		"no valid id":             succeedWith(`<CommandResponse><CommandId>"&gt;</CommandId></CommandResponse>`),
	} {
		host := newScriptedHost(t, map[string][]step{"Command": {answer}})
		c := mustConnect(t, host.endpoint(t))
		_, err := c.Start(t.Context(), "once")
		wantError(t, err, transport.Unreachable, want)
		_ = c.Close()
		host.expect(t, map[string]int{"Command": 1, "Delete": 1})
	}
}

func TestRefusedRequestsAreOfferedAgain(t *testing.T) {
	t.Parallel()
	host := newScriptedHost(t, map[string][]step{
		"Command": {faultWith(2147943418)},
		"Send":    {faultWith(170), faultWith(2150859174)},
	})
	if _, err := host.start(t).Write([]byte("data")); err != nil {
		t.Fatal(err)
	}
	host.expect(t, map[string]int{"Create": 2, "Command": 2, "Send": 3})
	if got := host.requests("Send")[2].input(); got != "data" {
		t.Errorf("sent %q", got)
	}
}

func TestClosedInputLeavesTheVerdictToTheExit(t *testing.T) {
	t.Parallel()
	for _, code := range []uint32{109, 232, 2150858843} {
		refused := make(chan struct{})
		p := newScriptedHost(t, map[string][]step{"Send": {faultWith(code)}, "Receive": {after(refused, exitWith("7"))}}).start(t)
		if _, err := p.Write([]byte("late")); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("fault %d: Write gave %v", code, err)
		}
		close(refused)
		if exit, err := p.Wait(); exit.Code != 7 || err != nil {
			t.Errorf("fault %d: got %+v, %v", code, exit, err)
		}
	}
}

func TestShellCreatedAfterCancellationIsDeleted(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	host := newScriptedHost(t, map[string][]step{"Create": {func(w http.ResponseWriter, r *http.Request, request seen) {
		cancel()
		pause.For(r.Context(), emptyPollPause)
		succeed(w, r, request)
	}}})
	if _, err := host.endpoint(t).Connect(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	host.expect(t, map[string]int{"Delete": 1})
}

func TestCommandTextStaysText(t *testing.T) {
	t.Parallel()
	host := newScriptedHost(t, nil)
	c := mustConnect(t, host.endpoint(t))
	const command = "echo ]]> <a b='\"'>&amp; é𝄞\t"
	mustStart(t, c, command)
	if got := host.requests("Command")[0].Command; got != command {
		t.Errorf("the host got %q", got)
	}
	for bad, want := range map[string]string{"a\nb": "line break", "a\xff": "UTF-8", strings.Repeat("𝄞", 4096): "8192 characters"} {
		_, err := c.Start(t.Context(), bad)
		wantError(t, err, transport.Config, want)
	}
	host.expect(t, map[string]int{"Command": 1})
}

func TestBasicPasswordRejectedInMidSessionIsNotSentAgain(t *testing.T) {
	t.Parallel()
	polling := make(chan struct{})
	host := newScriptedHost(t, map[string][]step{
		"Receive": {opening(polling, succeed)},
		"Send":    {after(polling, answerWith(http.StatusUnauthorized, ""))},
	})
	host.address += "&auth=basic"
	p := host.start(t)
	_, err := p.Write([]byte("x"))
	if !wantError(t, err, transport.Auth, "rejected the password").PasswordRejected {
		t.Error("PasswordRejected is not set")
	}
	_ = p.Close()
	host.expect(t, map[string]int{"Send": 1, "Delete": 0})
}

func TestForgottenLoginIsNotARejectedPassword(t *testing.T) {
	t.Parallel()
	forgotten := answerWith(http.StatusUnauthorized, "")
	host := newScriptedHost(t, map[string][]step{"Create": {forgotten, forgotten, forgotten}, "Delete": {forgotten}})
	same := host.endpoint(t)
	_, err := same.Connect(t.Context())
	if wantError(t, err, transport.Auth, "HTTP 401").PasswordRejected {
		t.Error("the password was blamed")
	}
	_ = mustConnect(t, same).Close()
	host.expect(t, map[string]int{"Create": 4, "Delete": 2})
}
