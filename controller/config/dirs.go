package config

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"jobmon/internal/secret"
)

// FileName is the name of the file in the configuration directory.
const FileName = "config.yaml"

// Dirs returns the absolute directories of config.yaml and of the controller's
// state. It creates neither.
func Dirs() (configDir, stateDir string, err error) {
	if home := os.Getenv("JOBMON_HOME"); home != "" {
		home = secret.AbsolutePath(".", home)
		return home, home, nil
	}
	if configDir, err = os.UserConfigDir(); err == nil {
		stateDir, err = userStateDir(runtime.GOOS, configDir)
	}
	if err != nil {
		return "", "", fmt.Errorf("find jobmon's directories: %w; set JOBMON_HOME", err)
	}
	return filepath.Join(configDir, "jobmon"), filepath.Join(stateDir, "jobmon"), nil
}

func userStateDir(goos, configDir string) (string, error) {
	switch goos {
	case "darwin":
		return configDir, nil
	case "windows":
		// This is %LocalAppData%, which does not roam to other machines.
		return os.UserCacheDir()
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
