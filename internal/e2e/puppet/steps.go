package main

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"math/rand"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

func perform(s script) {
	number := func() int64 { return must(strconv.ParseInt(s.word(), 10, 64)) }
	for len(s) > 0 {
		switch step := s.word(); step {
		case "print":
			must(fmt.Println(s.word()))
		case "warn":
			must(fmt.Fprintln(os.Stderr, s.word()))
		case "write":
			must(os.Stdout.WriteString(s.word()))
		case "hex":
			must(os.Stdout.Write(must(hex.DecodeString(s.word()))))
		case "noise":
			must(io.CopyN(os.Stdout, rand.New(rand.NewSource(number())), number()))
		case "repeat":
			times := number()
			must(os.Stdout.WriteString(strings.Repeat(s.word(), int(times))))
		case "count":
			from, to, pause := number(), number(), must(time.ParseDuration(s.word()))
			for n := from; n <= to; n++ {
				must(fmt.Println(n))
				time.Sleep(pause)
			}
		case "args":
			for len(s) > 0 {
				must(fmt.Printf("%x\n", s.word()))
			}
		case "env":
			must(fmt.Println(os.Getenv(s.word())))
		case "drip":
			for _, b := range []byte(os.Getenv(s.word()) + "\n") {
				must(os.Stderr.Write([]byte{b}))
				time.Sleep(20 * time.Millisecond)
			}
		case "save":
			value := os.Getenv(s.word())
			create(s.word(), []byte(value))
		case "exists":
			must(fmt.Println(exists(s.word())))
		case "search":
			search(s.word(), must(hex.DecodeString(s.word())))
		case "cwd":
			must(fmt.Println(must(os.Getwd())))
		case "cat":
			file := os.Stdin
			if path := s.word(); path != "-" {
				file = must(os.Open(path))
			}
			must(io.Copy(os.Stdout, file))
			file.Close()
		case "part":
			stream := map[string]*os.File{"out": os.Stdout, "err": os.Stderr}[s.word()]
			file, from := must(os.Open(s.word())), number()
			must(io.Copy(stream, io.NewSectionReader(file, from, number()-from)))
			file.Close()
		case "note":
			check(appendLine(s.word(), fmt.Sprint(s.word(), " ", time.Now().UnixNano())))
		case "create":
			create(s.word(), []byte(s.word()))
		case "append":
			check(appendLine(s.word(), s.word()))
		case "copy":
			content := must(os.ReadFile(s.word()))
			create(s.word(), content)
		case "remove":
			check(os.RemoveAll(s.word()))
		case "await":
			for path := s.word(); !exists(path); {
				time.Sleep(50 * time.Millisecond)
			}
		case "hold":
			path := s.word()
			check(lock(path + ".lock"))
			create(path, nil)
		case "held":
			must(fmt.Println(lock(s.word()+".lock") != nil))
		case "sleep":
			time.Sleep(must(time.ParseDuration(s.word())))
		case "hang":
			time.Sleep(time.Hour)
		case "exit":
			os.Exit(int(number()))
		case "on-term":
			surviveTerm(s.word())
		case "kill":
			kill(strings.Split(s.word(), ","))
		case "die":
			kill([]string{strconv.Itoa(os.Getpid())})
			time.Sleep(time.Hour)
		case "kill-parent":
			killParent(s.word())
		case "kill-after":
			killAfter(int(number()), must(time.ParseDuration(s.word())))
		case "spawn":
			child := exec.Command(self, s.block()...)
			child.Stdout, child.Stderr, child.Env = os.Stdout, os.Stderr, append(os.Environ(), childVariable+"=1")
			check(child.Start())
		case "daemon":
			starter := exec.Command(self, append(append([]string{"spawn", "["}, s.block()...), "]")...)
			starter.Env, starter.SysProcAttr = []string{childVariable + "=1"}, ownSession()
			check(starter.Run())
		case "attempt":
			if attempt, steps := s.word(), s.block(); attempt == os.Getenv("JOBMON_ATTEMPT") {
				perform(steps)
			}
		case "run":
			argv := s.block()
			program := exec.Command(argv[0], argv[1:]...)
			program.Stdout, program.Stderr = os.Stdout, os.Stderr
			check(program.Run())
		case "settle":
			dir := must(os.MkdirTemp(must(os.UserHomeDir()), "jobmon-test"))
			create(filepath.Join(dir, filepath.Base(self)), must(os.ReadFile(self)))
			must(fmt.Println(dir))
		default:
			check(fmt.Errorf("unknown step %q", step))
		}
	}
}

// create lets no reader see a part of the file.
func create(path string, content []byte) {
	check(os.WriteFile(path+".new", content, 0o755))
	check(os.Rename(path+".new", path))
}

func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, line)
	return cmp.Or(err, file.Close())
}

// search passes over what cannot be read, such as a locked file on Windows.
func search(dir string, text []byte) {
	check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); bytes.Contains(content, text) {
				must(fmt.Println(path))
			}
		}
		return nil
	}))
}

func surviveTerm(path string) {
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	go func() {
		<-terms
		create(path, nil)
	}()
}

// kill finds every process before it kills any, as the death of the first may free the others' ids.
func kill(pids []string) {
	var processes []*os.Process
	for _, pid := range pids {
		processes = append(processes, must(os.FindProcess(must(strconv.Atoi(pid)))))
	}
	check(processes[0].Kill())
	for _, process := range processes[1:] {
		_ = process.Kill() // it may have died with the first
	}
}

// killParent returns once its child has hold of the parent, whose id may then be freed without harm.
func killParent(delay string) {
	if parent == 1 || os.Getppid() != parent {
		return
	}
	child := exec.Command(self, "kill-after", strconv.Itoa(parent), delay)
	child.Env = append(os.Environ(), childVariable+"=1")
	ready := must(child.StdoutPipe())
	check(child.Start())
	_, _ = ready.Read(make([]byte, 1)) // the child may have been ended with the job
}

func killAfter(pid int, delay time.Duration) {
	victim := must(os.FindProcess(pid))
	must(fmt.Println())
	time.Sleep(delay)
	_ = victim.Kill() // it may have ended by itself
}
