package windows_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"jobmon/internal/lab"
	"jobmon/internal/lab/windows"

	"golang.org/x/text/encoding/unicode"
)

const s4u = `<Principals><Principal><LogonType>S4U</LogonType></Principal></Principals>`

func taskXML(elements, probeArgs string) string {
	return `<?xml version="1.0" encoding="UTF-16"?><Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">` +
		elements + `<Actions><Exec><Command>%SystemDrive%\probe.exe</Command><Arguments>` + probeArgs + `</Arguments></Exec></Actions></Task>`
}

func writeTask(t *testing.T, h *windows.Host, xml string) {
	t.Helper()
	encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(xml))
	check(t, err)
	check(t, os.WriteFile(h.Path(`C:\task.xml`), encoded, 0o600))
}

func register(t *testing.T, h *windows.Host, name, xml, options string) windows.Result {
	t.Helper()
	writeTask(t, h, xml)
	return run(t, h, `schtasks /create /tn `+name+` /xml C:\task.xml /f `+options)
}

func TestTaskOutlivesItsCallerAndItsRegistration(t *testing.T) {
	t.Parallel()
	h := own(t)
	writeTask(t, h, taskXML(s4u, `hold C:\task`))
	shell := pywinrm(t, h, "run", `schtasks /Create /TN lab\one /XML C:\task.xml`, `schtasks /run /tn \LAB\one`, `schtasks /run /tn lab\one`)
	pywinrm(t, h, "delete", shell)
	awaitFile(t, h, `C:\task`)
	task := h.Tasks()[0]
	equal(t, "name", task.Name, `\lab\one`)
	equal(t, "starts under IgnoreNew", task.Starts, 1)
	equal(t, "default time limit", task.ExecutionTimeLimit, 72*time.Hour)
	equal(t, "query", run(t, h, `schtasks /query /tn lab\one /fo csv /nh`).Stdout, `"\lab\one","N/A","Running"`+"\r\n")
	equal(t, "delete", run(t, h, `schtasks /delete /tn lab\one /f`).ExitCode, 0)
	equal(t, "query of a deleted task", run(t, h, `schtasks /query /tn lab\one`).ExitCode, 1)
	equal(t, "instance alive", held(t, h, `C:\task`), true)

	register(t, h, "two", taskXML(s4u, `describe C:\facts`), "")
	run(t, h, `cmd /c set CALLER=1& schtasks /run /tn two`)
	lab.Eventually(t, "the task to end", func() bool { return h.Tasks()[0].LastResult == 0 })
	facts, err := os.ReadFile(h.Path(`C:\facts`))
	check(t, err)
	equal(t, "directory, caller's variable and priority", string(facts), `C:\windows\system32 "" 0x4000`)

	register(t, h, "two", taskXML(s4u, `hold C:\ended`), "")
	run(t, h, `schtasks /run /tn two`)
	equal(t, "running", h.Tasks()[0].Running, 1)
	run(t, h, `schtasks /end /tn two`)
	lab.Eventually(t, "the task to be ended", func() bool { return h.Tasks()[0].Running == 0 })
}

func TestTaskConditions(t *testing.T) {
	t.Parallel()
	h := own(t, func(s *windows.Settings) { s.Tasks.OnBattery = true })
	const allowed = `<Settings><DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries></Settings>`
	for elements, starts := range map[string]int{s4u: 0, allowed: 0, s4u + allowed: 1} {
		register(t, h, "t", taskXML(elements, "exit 0"), "")
		equal(t, "/run with "+elements, run(t, h, "schtasks /run /tn t").ExitCode, 0)
		equal(t, "starts with "+elements, h.Tasks()[0].Starts, starts)
	}

	writeTask(t, h, taskXML("", "exit 0"))
	for typed, want := range map[string]uint32{"": 1, "wrong\r\n": 1, h.Password + "\r\n": 0} {
		code, err := h.Exec(t.Context(), windows.Cmd{
			Line: `schtasks /create /tn t /xml C:\task.xml /f /ru Administrator /rp *`, Stdin: strings.NewReader(typed),
		})
		check(t, err)
		equal(t, "typing "+typed, code, want)
	}
	equal(t, "logon type", h.Tasks()[0].LogonType, "Password")

	h.Configure(func(s *windows.Settings) { s.Tasks.DenyTasks = true })
	equal(t, "denied", register(t, h, "t", taskXML(s4u, "exit 0"), ""), windows.Result{Stderr: "ERROR: access is denied.\r\n", ExitCode: 1})
}
