package ssh

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"jobmon/internal/lab"
	"jobmon/transport"
)

func TestUpload(t *testing.T) {
	t.Parallel()
	server := openSSH(t)
	proxy := lab.NewProxy(t, server.Addr())
	e := openWith(t, server.Via(t, proxy.Port))
	uploader := connect(t, e).(transport.Uploader)
	content := make([]byte, 3<<20+1)
	must(rand.NewChaCha8([32]byte{}).Read(content))
	path := filepath.Join(server.Home, "a b")
	if err := uploader.Upload(t.Context(), "a b", content); err != nil {
		t.Fatal(err)
	}
	if err := uploader.Upload(t.Context(), path, nil); !errors.Is(err, os.ErrExist) {
		t.Errorf("a second upload gave %v", err)
	}
	if mode := must(os.Stat(path)).Mode(); mode != 0o700 || read(path) != string(content) {
		t.Errorf("the file has mode %v, or other content", mode)
	}
	if err := uploader.Upload(t.Context(), "no/directory", nil); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing directory gave %v", err)
	}

	proxy.CutNextAfter(1<<20, lab.ToServer)
	err := connect(t, e).(transport.Uploader).Upload(t.Context(), "cut", content)
	if failed, ok := errors.AsType[*transport.Error](err); !ok || failed.Kind != transport.Unreachable {
		t.Errorf("a cut upload gave %v", err)
	}
}

func TestUploadIsUnsupportedWithoutWorkingSFTP(t *testing.T) {
	t.Parallel()
	for name, lines := range map[string][]string{
		"no subsystem":    nil,
		"missing program": {"Subsystem sftp /no/such/server"},
		"start-up noise":  {"Subsystem sftp echo Welcome; cat"},
		"never answers":   {"Subsystem sftp cat 3>&1 >/dev/null"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := openWith(t, lab.OpenSSH(t, lab.SSHOptions{NoSFTP: true, Config: lines}).Access)
			conn := connect(t, e)
			e.timing.phase = 3 * time.Second
			if err := conn.(transport.Uploader).Upload(t.Context(), "file", nil); !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("got %v", err)
			}
			expectOutput(t, conn, "echo usable", "usable\n")
		})
	}
}
