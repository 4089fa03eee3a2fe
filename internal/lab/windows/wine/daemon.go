package wine

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Daemon is a program in the sandbox that is spoken to over its standard input and output.
type Daemon struct {
	io.Reader
	io.WriteCloser
	cmd *exec.Cmd
	log string
}

// StartDaemon starts a program, with its stderr in the sandbox's name.log.
func (s *Sandbox) StartDaemon(name string, argv ...string) (*Daemon, error) {
	d := &Daemon{cmd: s.Command(argv...), log: filepath.Join(s.Dir, name+".log")}
	log, err := os.Create(d.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	d.cmd.Stderr = log
	if d.WriteCloser, err = d.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if d.Reader, err = d.cmd.StdoutPipe(); err != nil {
		return nil, err
	}
	return d, d.cmd.Start()
}

// Stop closes the program's input and waits until it, and all that it started, has ended.
func (d *Daemon) Stop() {
	_ = d.Close()
	_ = d.cmd.Wait()
}

// Explain adds the program's stderr to an error.
func (d *Daemon) Explain(err error) error {
	log, _ := os.ReadFile(d.log)
	return fmt.Errorf("%w: %s", err, log)
}
