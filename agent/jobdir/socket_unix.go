//go:build unix

package jobdir

import (
	"net"
	"os"
	"sync"
)

// cwd guards the working directory, which the agent uses for nothing else. A
// socket's address holds about 100 bytes, so sockets go by relative names.
var cwd sync.Mutex

func (d *Dir) inside(do func() error) error {
	dir, err := d.root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	cwd.Lock()
	defer cwd.Unlock()
	if err := dir.Chdir(); err != nil {
		return err
	}
	defer func() { _ = os.Chdir("/") }()
	return do()
}

// Listen opens a channel that only the job's owner and root can reach. What
// crosses it never touches the disk.
func (d *Dir) Listen(name string) (net.Listener, error) {
	name += socketSuffix
	_ = d.root.Remove(name)
	var listener *net.UnixListener
	err := d.inside(func() (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: name})
		return err
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	opened := &socket{Listener: listener, remove: func() { _ = d.root.Remove(name) }}
	if err := d.giveToOwner(name); err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

type socket struct {
	net.Listener
	once   sync.Once
	remove func()
}

func (s *socket) Close() error {
	s.once.Do(s.remove)
	return s.Listener.Close()
}

// Dial connects to what Listen opened.
func (d *Dir) Dial(name string) (conn net.Conn, err error) {
	err = d.inside(func() error {
		conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: name + socketSuffix})
		return err
	})
	return conn, err
}
