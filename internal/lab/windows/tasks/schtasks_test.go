package tasks

import (
	"strings"
	"testing"

	"jobmon/internal/lab/windows/guest"

	"golang.org/x/text/encoding/unicode"
)

const valid = `<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Principals><Principal id="a"><UserId>Administrator</UserId><LogonType>S4U</LogonType></Principal></Principals>
  <Settings><Priority>4</Priority><ExecutionTimeLimit>PT0S</ExecutionTimeLimit><Hidden>true</Hidden></Settings>
  <Actions Context="a"><Exec><Command>a.exe</Command></Exec></Actions>
</Task>`

func create(file []byte, options string) guest.Reply {
	args := strings.Fields("/create /tn t /xml t.xml " + options)
	return New("secret", func() Settings { return Settings{} }).Schtasks(guest.Call{Args: args, File: file})
}

func TestCreateChecksTheDefinition(t *testing.T) {
	for _, c := range []struct{ old, new, options, refusal string }{
		{},
		{old: "Administrator</UserId><LogonType>S4U</LogonType>", new: "S-1-5-18</UserId>"},
		{old: "S4U", new: "Password", options: "/ru Administrator /rp secret"},
		{"S4U", "Password", "", "password is incorrect"},
		{"S4U", "Password", "/ru Administrator /rp wrong", "password is incorrect"},
		{"S4U", "ServiceAccount", "", "LogonType:ServiceAccount"},
		{"Administrator", "S-1-5-18", "", "SYSTEM has no LogonType"},
		{"Administrator", "nobody", "", "no mapping"},
		{"UTF-16", "UTF-8", "", "does not declare UTF-16"},
		{"mit/task", "mit/tasks", "", "namespace"},
		{"Hidden", "hidden", "", "unexpected node: hidden"},
		{"<Settings>", "<Settings><Priority>5</Priority>", "", "unexpected node: Priority"},
		{">4<", ">11<", "", "Priority:11"},
		{"true", "True", "", "Hidden:True"},
		{"PT0S", "0", "", "ExecutionTimeLimit:0"},
		{"a.exe", "a&b.exe", "", "malformed"},
		{"<Command>a.exe</Command>", "", "", "missing a required element"},
		{`Context="a"`, `Context="b"`, "", "no Principal"},
		{options: "/sc once", refusal: "invalid argument"},
	} {
		file, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte(strings.ReplaceAll(valid, c.old, c.new)))
		if reply := create(file, c.options); (reply.ExitCode != 0) != (c.refusal != "") || !strings.Contains(reply.Stderr, c.refusal) {
			t.Errorf("%+v: got %+v", c, reply)
		}
	}
	if reply := create([]byte(valid), ""); !strings.Contains(reply.Stderr, "not UTF-16LE") {
		t.Errorf("a UTF-8 file: got %+v", reply)
	}
}
