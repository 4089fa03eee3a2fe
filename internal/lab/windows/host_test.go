package windows_test

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"
	"jobmon/internal/lab/windows/wine"
)

//go:embed testdata/client.py
var clientSource string

const probe = `C:\probe.exe`

var (
	sharedHost = windows.Shared()
	buildProbe sync.Once
)

// shared returns the host of the tests that neither restart nor configure one.
func shared(t *testing.T) *windows.Host {
	t.Helper()
	h := sharedHost(t)
	buildProbe.Do(func() { check(t, h.Build("./internal/lab/windows/testdata/probe", probe)) })
	return h
}

func own(t *testing.T, changes ...func(*windows.Settings)) *windows.Host {
	t.Helper()
	h := windows.New(t, changes...)
	check(t, os.Link(shared(t).Path(probe), h.Path(probe)))
	return h
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func run(t *testing.T, h *windows.Host, line string) windows.Result {
	t.Helper()
	result, err := h.Run(t.Context(), line)
	check(t, err)
	return result
}

func pywinrm(t *testing.T, h *windows.Host, args ...string) string {
	t.Helper()
	out, err := wine.Output(h.Python(clientSource, args...))
	if err != nil {
		t.Fatalf("%v\nlast rejection: %s", err, h.Stats().LastRejection)
	}
	return out
}

// held reports whether the "probe hold" process of a file is alive.
func held(t *testing.T, h *windows.Host, file string) bool {
	t.Helper()
	return run(t, h, probe+" held "+file).Stdout == "true"
}

func awaitFile(t *testing.T, h *windows.Host, file string) {
	t.Helper()
	lab.Eventually(t, file, func() bool { _, err := os.Stat(h.Path(file)); return err == nil })
}

func refuses(port int) bool {
	conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

func TestPowerShellKeepsInputArgumentsAndExitCode(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	code, err := shared(t).Exec(t.Context(), windows.Cmd{
		Line:  `cmd /c powershell -NoProfile -Command "$input | ForEach-Object { \"[$_]  x\" }; exit -2"`,
		Stdin: strings.NewReader("a\nb\n"), Stdout: &out,
	})
	check(t, err)
	equal(t, "output", out.String(), "[a]  x\r\n[b]  x\r\n")
	equal(t, "exit code", code, 0xFFFFFFFE)
}

func TestBootStartsAfresh(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*windows.Host){"shut down": (*windows.Host).ShutDown, "power cut": (*windows.Host).PowerCut} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := own(t)
			run(t, h, probe+` child hold C:\old`)
			awaitFile(t, h, `C:\old`)
			run(t, h, probe+" volatile")
			equal(t, "volatile key before", run(t, h, probe+" volatile").Stdout, "true")
			run(t, h, `reg add HKLM\SOFTWARE\Lasting /f`)
			shell := pywinrm(t, h, "run")
			equal(t, "register", register(t, h, "at-boot", taskXML(`<Triggers><BootTrigger/></Triggers>`+s4u, `hold C:\new`), "").ExitCode, 0)
			equal(t, "starts before", h.Tasks()[0].Starts, 0)
			equal(t, "elevated by default", run(t, h, probe+" elevated").Stdout, "true")
			h.Configure(func(s *windows.Settings) { s.Unelevated = true })

			stop(h)
			equal(t, "ports refuse", refuses(h.HTTPPort) && refuses(h.HTTPSPort) && refuses(h.SSH.Port), true)
			check(t, h.Boot())

			awaitFile(t, h, `C:\new`)
			equal(t, "elevated", run(t, h, probe+" elevated").Stdout, "false")
			equal(t, "old process alive", held(t, h, `C:\old`), false)
			equal(t, "volatile key after", run(t, h, probe+" volatile").Stdout, "false")
			equal(t, "deleting the old shell", pywinrm(t, h, "delete", shell), "2150858843")
			id := run(t, h, `reg query "HKLM\SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters" /v BootId`)
			equal(t, "BootId in "+id.Stdout, strings.Contains(id.Stdout, "REG_DWORD    0x2\r\n"), true)
			if name == "shut down" {
				equal(t, "query of a lasting key", run(t, h, `reg query HKLM\SOFTWARE\Lasting`).ExitCode, 0)
			}
		})
	}
}

func TestShutdownExe(t *testing.T) {
	t.Parallel()
	h := own(t)
	for _, step := range []struct {
		args string
		want uint32
	}{{"/r /t x", 87}, {"/a", 1116}, {`/r /f /t 600 /c "a b"`, 0}, {"/r /t 0", 1190}, {"/a", 0}} {
		equal(t, step.args, run(t, h, "shutdown "+step.args).ExitCode, step.want)
	}
	_, _ = h.Run(t.Context(), "shutdown /r /t 0")
	lab.Eventually(t, "the second boot", func() bool { return h.BootID() == 2 })

	h.Configure(func(s *windows.Settings) { s.HoldDown = true })
	_, _ = h.Run(t.Context(), "shutdown /r /t 0")
	lab.Eventually(t, "the host to go down", func() bool { return !h.Up() })
	h.Configure(func(*windows.Settings) {}) // It waits for the shutdown, and any boot, to finish.
	equal(t, "up while held down", h.Up(), false)
	check(t, h.Boot())
	equal(t, "boot", h.BootID(), 3)
}

func TestNothingOutlivesAKilledTestBinary(t *testing.T) {
	if os.Getenv("LAB_VICTIM") != "" {
		h := windows.New(t)
		_, err := h.Kerberos()
		check(t, err)
		fmt.Println(h.CAFile)
		_, _ = os.Stdin.Read(make([]byte, 1))
		return
	}
	t.Parallel()
	windows.Need(t)
	victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "LAB_VICTIM=1")
	_, inErr := victim.StdinPipe()
	out, outErr := victim.StdoutPipe()
	check(t, errors.Join(inErr, outErr, victim.Start()))
	line, _ := bufio.NewReader(out).ReadString('\n')
	dir := filepath.Dir(strings.TrimSpace(line))
	inUse := func() bool {
		tables, _ := filepath.Glob("/proc/[0-9]*/mountinfo")
		for _, table := range tables {
			if mounts, _ := os.ReadFile(table); strings.Contains(string(mounts), filepath.Base(dir)+" /host ") {
				return true
			}
		}
		return false
	}
	equal(t, "processes use "+dir, inUse(), true)
	check(t, victim.Process.Kill())
	_ = victim.Wait()
	lab.Eventually(t, "the host to vanish", func() bool { _, err := os.Stat(dir); return err != nil && !inUse() })
}
