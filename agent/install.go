package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"jobmon/agent/jobdir"
	"jobmon/marker"
)

// install gives this freshly uploaded program its lasting name, if it has the
// hash that the controller sent. Nothing else ever makes a file of that name.
func install(wantSHA256, name string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	defer os.Remove(self)
	sum, err := marker.HashFile(self)
	if err != nil {
		return err
	}
	if sum != wantSHA256 {
		return fmt.Errorf("the uploaded agent has the hash %s, not %s", sum, wantSHA256)
	}
	file, err := os.Open(self)
	if err != nil {
		return err
	}
	if err := cmp.Or(file.Sync(), file.Close()); err != nil {
		return err
	}
	dir := filepath.Dir(self)
	if err := os.Rename(self, filepath.Join(dir, filepath.Base(name))); err != nil {
		return err
	}
	return jobdir.SyncDir(dir)
}
