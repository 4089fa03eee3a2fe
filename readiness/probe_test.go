package readiness

import (
	"strings"
	"testing"
)

var goodProbes = map[string][2]string{
	"cmd:test -e a:b ":           {KindCmd, "test -e a:b "},
	"local-cmd:true":             {KindLocalCmd, "true"},
	`file: C:\a b`:               {KindFile, `C:\a b`},
	"dir:/var":                   {KindDir, "/var"},
	"TCP:05985":                  {KindTCP, ":5985"},
	"tcp://db:5432/":             {KindTCP, "db:5432"},
	"tcp://[::1]:22":             {KindTCP, "[::1]:22"},
	"HTTPS://web/a?b=c#d.0.\\@e": {KindHTTP, "https://web/a?b=c#d.0.\\@e"},
	"ssh":                        {KindSSH, ""},
	" wsman ":                    {KindWSMan, ""},
	"vm":                         {KindVM, ""},
	"guest-agent":                {KindGuestAgent, ""},
}

var badProbes = []string{
	"tcp://]:1",
	"", "cmd", "cmd: ", "file:", "ping:web", "ssh:web", "vm:", "cmd:a\x00", "cmd:\xff",
	"tcp:0", "tcp:65536", "tcp:+1", "tcp:web:80", "tcp://web", "tcp://:80", "tcp://web:80/a", "tcp://u:hunter2@web:80",
	"http:web", "http://", "http://web:0", "http://web#", "http://web#a..b", "http://web#[a,a]", "http://web#a|@pretty", `http://web#a\`,
	"http://u:hunter2@web", "http://hunter2@web", "http://u:hunter2#@web", "http://u:hunter2/@web", "http://web/?API-Key=hunter2",
	"u:hunter2@web",
}

func TestParse(t *testing.T) {
	for text, want := range goodProbes {
		if got, err := Parse(text); err != nil || got != (Probe{text, want[0], want[1]}) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for _, text := range append(badProbes, "cmd:"+strings.Repeat("x", maxProbeLength)) {
		if got, err := Parse(text); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %.40v, %v", text, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range goodProbes {
		f.Add(text)
	}
	for _, text := range badProbes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		probe, err := Parse(text)
		if err != nil {
			return
		}
		if probe.Text != text || probe.Kind == KindLocalCmd && probe.StaysOn("web") {
			t.Fatalf("got %+v", probe)
		}
		named := probe.Kind == KindHTTP || probe.Kind == KindTCP && probe.Arg[0] != ':'
		if named && probe.StaysOn("web") && !strings.Contains(strings.ToLower(text), "//web") {
			t.Fatalf("%+v stays on a host that it does not name", probe)
		}
	})
}

func mustParse(t testing.TB, texts ...string) []Probe {
	t.Helper()
	probes := make([]Probe, len(texts))
	for i, text := range texts {
		var err error
		if probes[i], err = Parse(text); err != nil {
			t.Fatal(err)
		}
	}
	return probes
}

func TestStaysOn(t *testing.T) {
	for _, c := range []struct {
		host        string
		stay, leave []string
	}{
		{
			host:  "kiosk",
			stay:  []string{"cmd:x", "file:x", "dir:x", "ssh", "vm", "guest-agent", "tcp:80", "tcp://KIOSK:80", "https://kiosk:8443/#a"},
			leave: []string{"local-cmd:x", "tcp://db:80", "http://localhost/", "http://127.0.0.1/", "http://kiosk.example/", "http://db/kiosk", "http://\u212Aiosk/"},
		},
		{host: "127.0.0.1", stay: []string{"cmd:x", "ssh"}, leave: []string{"tcp:80", "http://127.0.0.1:8080/"}},
		{host: "LocalHost.", leave: []string{"tcp:80", "http://localhost./"}},
		{host: "::1", leave: []string{"tcp:80", "http://[::1]/"}},
		{host: "0.0.0.0", leave: []string{"tcp:80"}},
		{host: "", leave: []string{"tcp:80"}},
		{host: "2001:db8::1", stay: []string{"tcp:80", "http://[2001:DB8::1]:80/"}},
	} {
		for i, probe := range mustParse(t, append(c.stay, c.leave...)...) {
			if got := probe.StaysOn(c.host); got != (i < len(c.stay)) {
				t.Errorf("%q on %q: got %v", probe.Text, c.host, got)
			}
		}
	}
}
