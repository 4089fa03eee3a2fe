// Package secret names secrets by reference, so that only the reference is
// ever stored or shown.
package secret

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zalando/go-keyring"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest secret file, in bytes.
const MaxSize = 64 << 10

const (
	upperCaseName = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	anyCaseName   = upperCaseName + "abcdefghijklmnopqrstuvwxyz"
)

// A Ref says where a secret is: env:NAME, file:PATH or
// keychain:SERVICE/ACCOUNT.
type Ref string

// ParseRef checks the form of a reference. Its errors never repeat the text,
// which may be the secret itself.
func ParseRef(text string) (Ref, error) {
	scheme, place, _ := strings.Cut(text, ":")
	scheme = strings.ToLower(scheme)
	switch scheme {
	case "env":
		if place == "" || strings.Trim(place, anyCaseName) != "" {
			return "", errors.New("env: must be followed by a variable's name, as in env:LAB_PASSWORD")
		}
	case "file":
		if place == "" || strings.ContainsAny(place, "\x00\r\n") {
			return "", errors.New("file: must be followed by a path, as in file:~/lab.password")
		}
	case "keychain":
		if service, account := splitItem(place); service == "" || account == "" {
			return "", errors.New("keychain: must be followed by SERVICE/ACCOUNT, as in keychain:lab/admin")
		}
	default:
		return "", errors.New("a secret is given by reference, not by value: use env:NAME, file:PATH or keychain:SERVICE/ACCOUNT")
	}
	return Ref(scheme + ":" + place), nil
}

// UnmarshalText is ParseRef, except that no text means no secret.
func (r *Ref) UnmarshalText(text []byte) (err error) {
	*r = ""
	if len(text) > 0 {
		*r, err = ParseRef(string(text))
	}
	return err
}

// Resolve reads the secret. An empty one is an error.
func (r Ref) Resolve() (string, error) {
	ref, err := ParseRef(string(r))
	if err != nil {
		return "", err
	}
	var value string
	shown := string(ref)
	switch scheme, place, _ := strings.Cut(shown, ":"); scheme {
	case "env":
		// A shell turns env:$NAME into env: and the secret.
		if strings.Trim(place, upperCaseName) != "" {
			shown = "env:... (not shown: write the variable's name, without $)"
		}
		var set bool
		if value, set = os.LookupEnv(place); !set {
			err = errors.New("the variable is not set")
		}
	case "file":
		value, err = readFile(AbsolutePath(".", place))
	case "keychain":
		value, err = keyring.Get(splitItem(place))
	}
	if err == nil && value == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return "", fmt.Errorf("read secret %s: %w", shown, err)
	}
	return value, nil
}

// Absolute returns a reference that means the same in any working directory.
// A relative file is taken from dir.
func (r Ref) Absolute(dir string) Ref {
	if path, ok := strings.CutPrefix(string(r), "file:"); ok {
		return Ref("file:" + AbsolutePath(dir, path))
	}
	return r
}

// AbsolutePath expands a leading ~ and takes a relative path from dir. An
// empty path stays empty.
func AbsolutePath(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	if first, rest, _ := strings.Cut(filepath.ToSlash(path), "/"); first == "~" {
		home, err := os.UserHomeDir()
		if err != nil {
			return path
		}
		dir, path = home, rest
	}
	path = filepath.Join(dir, path)
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// splitItem cuts at the last slash, because a service is often a URL.
func splitItem(item string) (service, account string) {
	slash := strings.LastIndexByte(item, '/')
	return item[:max(slash, 0)], item[slash+1:]
}

func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return "", errors.Unwrap(err)
	}
	if len(content) > MaxSize {
		return "", fmt.Errorf("it is larger than %d KiB", MaxSize>>10)
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content); err != nil {
		return "", err
	}
	text, hadNewline := strings.CutSuffix(string(content), "\n")
	if hadNewline {
		text = strings.TrimSuffix(text, "\r")
	}
	if strings.ContainsRune(text, 0) {
		return "", errors.New("it holds a NUL byte: save it as UTF-8 text")
	}
	return text, nil
}
