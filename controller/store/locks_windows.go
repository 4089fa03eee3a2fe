package store

import (
	"errors"
	"io/fs"
	"os"
)

// wear creates a file that cannot be deleted until it is closed or the process ends.
func wear(path string) (*os.File, error) { return os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600) }

// isWorn is false only if the wearer has provably gone.
func isWorn(path string) bool {
	err := os.Remove(path)
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}

// wakeLockOwner does nothing, since Windows does not name a lock's owner.
func wakeLockOwner(string) int { return 0 }
