package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"jobmon/marker"
)

const megabyte = 1_000_000

// buildLog returns about that many bytes of seeded text, like a build's output: a few kinds of line,
// with random names, numbers and hashes.
func buildLog(size int) string {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 2000)
	for i := range words {
		for range 3 + random.IntN(8) {
			words[i] += string(rune('a' + random.IntN(26)))
		}
	}
	zipf := rand.NewZipf(random, 1.1, 2, uint64(len(words)-1))
	word := func() string { return words[zipf.Uint64()] }
	var text strings.Builder
	text.Grow(size + 200)
	for n := 0; text.Len() < size; n++ {
		switch random.IntN(8) {
		case 0:
			fmt.Fprintf(&text, "Downloaded lib%s %d.%d (%d kB) sha256:%012x\n", word(), random.IntN(9), random.IntN(30), random.IntN(9000), random.Int64N(1<<48))
		case 1:
			fmt.Fprintf(&text, "src/%s/%s.c:%d:%d: warning: unused variable '%s' [-Wunused-variable]\n", word(), word(), random.IntN(900), random.IntN(80), word())
		case 2, 3:
			fmt.Fprintf(&text, "test %s::%s_%s ... ok (%d ms)\n", word(), word(), word(), random.IntN(500))
		default:
			fmt.Fprintf(&text, "[%d] Building C object src/%s/CMakeFiles/%[2]s.dir/%s.c.o\n", n, word(), word())
		}
	}
	return text.String()
}

// addOldJobs copies a finished job n times under new ids, as n launches would take minutes.
func (b *bench) addOldJobs(home, id string, n int) {
	root := filepath.Join(home, ".jobmon")
	entries, err := os.ReadDir(filepath.Join(root, "jobs", id))
	b.check(err)
	files := map[string][]byte{}
	for _, entry := range entries {
		if entry.Type().IsRegular() {
			files[entry.Name()], err = os.ReadFile(filepath.Join(root, "jobs", id, entry.Name()))
			b.check(err)
		}
	}
	var job marker.Job
	b.check(marker.Unseal(files["job"], &job))
	index, err := os.ReadFile(filepath.Join(root, "index"))
	b.check(err)
	for range n {
		job.Spec.ID = marker.NewID()
		files["job"], err = marker.Seal(job)
		b.check(err)
		dir := filepath.Join(root, "jobs", job.Spec.ID)
		b.check(os.Mkdir(dir, 0o700))
		for name, content := range files {
			b.check(os.WriteFile(filepath.Join(dir, name), bytes.ReplaceAll(content, []byte(id), []byte(job.Spec.ID)), 0o600))
		}
		index = fmt.Appendf(index, "\n%d + %s ", marker.FormatVersion, job.Spec.ID)
	}
	b.check(os.WriteFile(filepath.Join(root, "index"), index, 0o600))
}

// settle writes a prepared input out, so that doing so slows no timed command.
func (u *user) settle() { u.command("sync", "--file-system", u.home).run() }
