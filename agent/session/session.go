// Package session answers a controller's requests over one command's standard
// input and output.
package session

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"jobmon/agent/host"
	"jobmon/agent/jobdir"
	"jobmon/agent/probe"
	"jobmon/agent/proc"
	"jobmon/marker"
)

// maxWait bounds how long a reply is held back.
const maxWait = time.Minute

type session struct {
	root *jobdir.Root
	// login is the directory and environment that the login gave the agent.
	login probe.Place
	umask int
	// loginSources is as it was at the login.
	loginSources []int64

	writing sync.Mutex
	out     io.Writer
}

// Serve answers requests until the input ends. It then finishes the changes
// that it has begun, so that a cut connection leaves none half made.
func Serve(in io.Reader, out io.Writer) error {
	s := &session{out: out, umask: host.Umask(), loginSources: host.LoginSources()}
	if err := s.greet(); err != nil {
		return err
	}
	ctx, end := context.WithCancel(context.Background())
	var working sync.WaitGroup
	defer working.Wait()
	defer end()
	for reader := bufio.NewReaderSize(in, 64<<10); ; {
		frame, err := marker.ReadFrame(reader)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// A session may last for weeks. The next one makes the directory again.
		if _, err := os.Stat(s.root.Path); err != nil {
			return err
		}
		var request marker.Request
		if err := json.Unmarshal(frame.Head, &request); err != nil {
			return err
		}
		handle := func() {
			reply, err := s.handle(ctx, &request, frame.Body)
			reply.Error = marker.AsError(err)
			s.send(frame.ID, reply, nil)
		}
		switch {
		case request.Log != nil:
			go s.sendLog(frame.ID, request.Log)
		case request.Observe != nil:
			go handle()
		default:
			working.Go(handle)
		}
	}
}

func (s *session) send(id uint32, head any, body []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	// If the controller is gone, the input ends too.
	if err := marker.WriteFrame(s.out, id, head, body); err != nil {
		_ = marker.WriteFrame(s.out, id, marker.Reply{Error: marker.AsError(err)}, nil)
	}
}

func (s *session) greet() (err error) {
	hello := marker.Hello{OS: runtime.GOOS, Arch: runtime.GOARCH, User: host.User(), Now: host.Now()}
	hello.Hostname, _ = os.Hostname()
	hello.Agent, _ = os.Executable()
	s.login.Env = proc.Env(os.Environ()).Without("JOBMON_PASSWORD", "JOBMON_SUDO_PASSWORD")
	if _, err = host.BootID(); err != nil {
		err = fmt.Errorf("cannot tell one boot of this host from another: %w", err)
	} else if s.login.Dir, err = os.Getwd(); err == nil {
		if s.root, err = jobdir.OpenRoot(); err == nil {
			hello.Root = s.root.Path
		}
	}
	hello.Error = marker.AsError(err)
	s.send(0, hello, nil)
	return err
}

func (s *session) handle(ctx context.Context, request *marker.Request, body []byte) (reply marker.Reply, err error) {
	switch {
	case request.Launch != nil && !slices.Equal(s.loginSources, host.LoginSources()):
		err = marker.Refusef("the login is older than the account's settings").WithCode(marker.CodeOldLogin)
	case request.Launch != nil:
		reply, err = s.launch(request.Launch)
	case request.Upload != nil:
		err = s.upload(request.Upload, body)
	case request.Observe != nil:
		reply.Observation, err = s.observe(request.Observe)
	case request.List != nil:
		reply, err = s.list(request.List)
	case request.Control != nil:
		reply.Observation, err = s.control(request.Control)
	case request.Remove != nil:
		reply.Kept, err = s.remove(request.Remove)
	case request.Probe != nil:
		reply.Reading = new(probe.Run(ctx, request.Probe.Probe, s.login))
	case request.Repos != nil:
		for _, path := range request.Repos.Paths {
			reply.Repos = append(reply.Repos, probe.Repo(ctx, path, probe.Place{Dir: string(request.Repos.Dir), Env: s.login.Env}))
		}
	case request.Process != nil:
		reply.Process, err = proc.Identify(*request.Process)
	case request.Doctor != nil:
		reply.Doctor = s.doctor(request.Doctor)
	case request.Reboot != nil:
		if request.Reboot.Boot == host.Now().Boot && !host.ShuttingDown() {
			err = host.Reboot(request.Reboot.Credentials)
		}
	default:
		reply.Now, reply.ShuttingDown = host.Now(), host.ShuttingDown()
	}
	return reply, err
}

func (s *session) upload(request *marker.UploadRequest, body []byte) error {
	upload, err := s.root.Upload(request.Stage)
	switch {
	case err != nil:
		return err
	case request.Discard:
		return upload.Discard()
	}
	return upload.Put(request.Pieces, body)
}
