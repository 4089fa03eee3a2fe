package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/fstest"
)

func TestReportOfARealRun(t *testing.T) {
	source := func(body string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte("package p\nimport (\"os\"; \"testing\")\nvar _ = os.Exit\n" + body)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"go.mod": {Data: []byte("module m\n")},
		"mixed/p_test.go": source(`
			func TestPass(t *testing.T) { t.Log("quiet") }
			func TestSkip(t *testing.T) { t.Skip("needs a teapot") }
			func TestFail(t *testing.T) { t.Error("wrong answer") }`),
		"crash/p_test.go":  source(`func TestCrash(t *testing.T) { println("last words"); os.Exit(3) }`),
		"broken/p_test.go": source(`func TestBroken(t *testing.T) { nonsense() }`),
	}); err != nil {
		t.Fatal(err)
	}
	goTest := exec.Command("go", "test", "-json", "-vet=off", "./...")
	goTest.Dir = dir
	events, _ := goTest.Output()

	var out strings.Builder
	if err := report(bytes.NewReader(events), &out); !errors.Is(err, errFailed) {
		t.Errorf("report returned %v", err)
	}
	got := out.String()
	for _, want := range []string{"needs a teapot", "wrong answer", "last words", "undefined: nonsense", "  m/crash TestCrash\n", "  m/broken\n"} {
		if !strings.Contains(got, want) {
			t.Errorf("the report lacks %q:\n%s", want, got)
		}
	}
	if strings.Contains(got, "quiet") || !strings.HasSuffix(got, "\n1 passed, 3 failed, 1 skipped\n") {
		t.Errorf("wrong report:\n%s", got)
	}
}
