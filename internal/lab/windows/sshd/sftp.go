package sshd

import (
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"jobmon/internal/lab/windows/guest"
	"jobmon/internal/lab/windows/wine"

	"github.com/pkg/sftp"
)

var home = "/" + strings.ReplaceAll(guest.Home, `\`, "/")

func serveSFTP(channel io.ReadWriteCloser, driveC string) {
	d := drive(driveC)
	handlers := sftp.Handlers{FileGet: d, FilePut: d, FileCmd: d, FileList: d}
	_ = sftp.NewRequestServer(channel, handlers, sftp.WithStartDirectory(home)).Serve()
}

// drive serves drive C: from its Linux directory, so Windows' sharing modes do not apply.
type drive string

// absolute returns a path in the form /C:/a/b.
func absolute(name string) string {
	name = strings.ReplaceAll(name, `\`, "/")
	// The library takes C:/a for a relative path, and has put the home directory before it.
	if i := strings.LastIndex(name, ":"); i >= 1 {
		return path.Clean("/" + name[i-1:])
	}
	return path.Clean("/C:" + name)
}

func (d drive) local(name string) string { return wine.LinuxPath(string(d), absolute(name)[1:]) }

func (d drive) RealPath(name string) (string, error) {
	if !path.IsAbs(name) {
		name = home + "/" + name
	}
	return absolute(name), nil
}

func (d drive) Fileread(r *sftp.Request) (io.ReaderAt, error) { return os.Open(d.local(r.Filepath)) }

func (d drive) Filewrite(r *sftp.Request) (io.WriterAt, error) { return d.OpenFile(r) }

func (d drive) OpenFile(r *sftp.Request) (sftp.WriterAtReaderAt, error) {
	asked, flags := r.Pflags(), os.O_RDWR
	for flag, set := range map[int]bool{os.O_CREATE: asked.Creat, os.O_TRUNC: asked.Trunc, os.O_EXCL: asked.Excl} {
		if set {
			flags |= flag
		}
	}
	return os.OpenFile(d.local(r.Filepath), flags, 0o755)
}

func (d drive) Filecmd(r *sftp.Request) error {
	name := d.local(r.Filepath)
	switch r.Method {
	case "Setstat": // Modes mean nothing here.
		_, err := os.Stat(name)
		if r.AttrFlags().Size {
			err = os.Truncate(name, int64(r.Attributes().Size))
		}
		return err
	case "Mkdir":
		return os.Mkdir(name, 0o755)
	case "Remove", "Rmdir":
		return os.Remove(name)
	case "Rename":
		return os.Rename(name, d.local(r.Target))
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (d drive) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if r.Method != "List" {
		info, err := os.Stat(d.local(r.Filepath))
		return listing{info}, err
	}
	dir, err := os.Open(d.local(r.Filepath))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	infos, err := dir.Readdir(0)
	return listing(infos), err
}

type listing []fs.FileInfo

func (l listing) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(l)) {
		return 0, io.EOF
	}
	return copy(into, l[offset:]), nil
}
