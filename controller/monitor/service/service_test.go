package service

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestDefinitionsKeepPathsAsText(t *testing.T) {
	who, daemon := account{id: "S-1-5-21-7", home: "/home", path: "/a&b"}, Daemon{Command: []string{`/R&D <1>/jobmon`, "daemon", `C:\`}, StateDir: "state"}
	var plist struct {
		Arguments []string `xml:"dict>array>string"`
	}
	if err := xml.Unmarshal(recipeFor("darwin", who, daemon).content, &plist); err != nil || !slices.Equal(plist.Arguments[:3], daemon.Command) {
		t.Errorf("launchd gets %q (%v)", plist.Arguments, err)
	}
	content, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(recipeFor("windows", who, daemon).content)
	if err != nil {
		t.Fatal(err)
	}
	_, body, _ := strings.Cut(string(content), "?>")
	var task struct {
		Arguments string `xml:"Actions>Exec>Arguments"`
	}
	if err := xml.Unmarshal([]byte(body), &task); err != nil || !strings.HasPrefix(task.Arguments, `--headless "/R&D <1>/jobmon" "daemon" "C:\\" "--log"`) {
		t.Errorf("the task gets %s (%v)", task.Arguments, err)
	}
}
