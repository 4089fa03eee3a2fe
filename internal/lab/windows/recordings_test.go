package windows_test

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows/xsd"

	"github.com/goccy/go-yaml"
)

// addShape notes the path of every element and attribute of a reply, and the values that a client acts on.
func addShape(shape map[string]bool, path string, e *xsd.Element) {
	if e.XMLName.Local == "ActivityId" { // Only some hosts send it.
		return
	}
	path += fmt.Sprint(e.XMLName)
	shape[path] = true
	if slices.Contains([]string{"Action", "Value", "ExitCode", "FaultDetail"}, e.XMLName.Local) {
		shape[path+"="+e.Value()] = true
	}
	for _, attr := range e.Attrs {
		if attr.Name.Local == "Code" {
			shape[path+"="+attr.Value] = true
		} else if attr.Name.Space != "xmlns" {
			shape[path+"@"+attr.Name.Local] = true
		}
	}
	for _, child := range e.Children {
		addShape(shape, path, child)
	}
}

func TestRepliesHaveTheShapeOfRecordedOnes(t *testing.T) {
	t.Parallel()
	repository, err := lab.RepoDir()
	check(t, err)
	issued := regexp.MustCompile(`<rsp:(?:Shell|Command)Id>([^<]+)`)
	for _, name := range []string{"standard", "stderr_rc", "bad_cmd_id"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file, err := os.ReadFile(filepath.Join(repository, "../shared/winrm-recordings", name+".yml"))
			if errors.Is(err, os.ErrNotExist) {
				t.Skip("needs pypsrp's recordings in ../shared/winrm-recordings")
			}
			var recording struct {
				Messages []struct{ Request, Response string }
			}
			check(t, errors.Join(err, yaml.Unmarshal(file, &recording)))

			relay := shared(t).Python(clientSource, "relay")
			relay.Stderr = t.Output()
			requests, inErr := relay.StdinPipe()
			stdout, outErr := relay.StdoutPipe()
			check(t, errors.Join(inErr, outErr, relay.Start()))
			defer func() { check(t, errors.Join(requests.Close(), relay.Wait())) }()
			replies := bufio.NewReader(stdout)
			note := func(shape map[string]bool, reply string) {
				var root xsd.Element
				check(t, xml.Unmarshal([]byte(reply), &root))
				addShape(shape, "", &root)
			}

			var ids []string
			for i, message := range recording.Messages {
				got, want, reply := map[string]bool{}, map[string]bool{}, ""
				for reply == "" || strings.Contains(reply, "CommandState/Running") {
					fmt.Fprintln(requests, strings.NewReplacer(ids...).Replace(strings.Join(strings.Fields(message.Request), " ")))
					reply, err = replies.ReadString('\n')
					check(t, err)
					note(got, reply)
				}
				note(want, message.Response)
				if !maps.Equal(got, want) {
					t.Fatalf("reply %d is\n%s\nand Windows sent\n%s", i, reply, message.Response)
				}
				if recorded := issued.FindStringSubmatch(message.Response); recorded != nil {
					ids = append(ids, recorded[1], issued.FindStringSubmatch(reply)[1])
				}
			}
		})
	}
}
