package ssh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/pkg/sftp"

	"jobmon/transport"
)

// Upload implements transport.Uploader with SFTP.
func (c *conn) Upload(ctx context.Context, path string, content []byte) error {
	step := "upload " + path
	session, err := c.startSession(ctx, "subsystem", "sftp")
	if errors.Is(err, errRequestRefused) {
		return fmt.Errorf("%s: the host has no SFTP: %w", step, errors.ErrUnsupported)
	}
	if err != nil {
		return c.explain(ctx, step, err)
	}
	defer session.Close()
	c = session.conn // which may be a login of its own
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()

	// sshd answers pings while its SFTP server hangs, so that has its own deadline.
	limit := c.endpoint.replyTimeout()
	idle := time.AfterFunc(limit, func() { _ = session.Close() })
	defer idle.Stop()
	replies := readerFunc(func(b []byte) (int, error) {
		n, err := session.Read(b)
		if n > 0 {
			idle.Reset(limit)
		}
		return n, err
	})

	client, err := sftp.NewClientPipe(replies, session, sftp.UseConcurrentWrites(true))
	if err != nil {
		if ctx.Err() != nil || c.link.err() != nil {
			return c.explain(ctx, step, err)
		}
		// The server program is missing, or the shell's start-up files print text.
		return fmt.Errorf("%s: SFTP does not start (%s): %w", step, transport.OneLine(err.Error()), errors.ErrUnsupported)
	}
	defer client.Close()

	err = writeFile(client, path, content)
	_, isStatus := errors.AsType[*sftp.StatusError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrPermission), errors.Is(err, os.ErrNotExist), errors.Is(err, os.ErrExist):
		return fmt.Errorf("%s: %w", step, err)
	case isStatus:
		return fmt.Errorf("%s: the host could not write it; its disk may be full: %s", step, transport.OneLine(err.Error()))
	case !idle.Stop():
		err = noAnswer(limit)
	}
	return c.explain(ctx, step, err)
}

func writeFile(client *sftp.Client, path string, content []byte) error {
	file, err := client.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		// Version 3 of SFTP has no code for a file that exists.
		if _, statErr := client.Lstat(path); statErr == nil {
			return os.ErrExist
		}
		return err
	}
	if err = file.Chmod(0o700); err == nil {
		_, err = file.ReadFrom(bytes.NewReader(content))
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = client.Remove(path)
	}
	return err
}
