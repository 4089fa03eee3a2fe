package e2e

import (
	"math/rand"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"jobmon/controller"
	"jobmon/internal/lab"
)

// Four lanes make 200 launches, each of them cut at a random byte.
func TestCutLaunchesStartExactlyOnce(t *testing.T) {
	t.Parallel()
	openSSH := func(t testing.TB) *Target { return OpenSSH(t, lab.SSHOptions{}) }
	for seed, lane := range []struct {
		name                         string
		newTarget                    func(testing.TB) *Target
		launches                     int
		named, uploads, firstContact bool
	}{
		{name: "openssh", newTarget: openSSH, launches: 80, named: true},
		{name: "dropbear", newTarget: Dropbear, launches: 60},
		{name: "upload", newTarget: openSSH, launches: 48, uploads: true},
		{name: "first-contact", newTarget: openSSH, launches: 12, firstContact: true},
	} {
		t.Run(lane.name, func(t *testing.T) {
			t.Parallel()
			direct := newScene(t, lane.newTarget(t))
			s, proxy := direct.proxied()
			s.user.WriteFile("data", noise(1, 4000))
			launch := func() string {
				switch {
				case lane.named:
					return s.user.Launch(s.Target, s.Job(), "--name", "name-"+uniqueWord())
				case lane.uploads:
					return s.user.Launch(s.Target, s.Job("cat", "data"), "--upload", "data")
				case lane.firstContact:
					check(t, os.RemoveAll(filepath.Join(s.Home, ".jobmon", "bin")))
				}
				return s.launch()
			}
			direct.on("doctor").OK()
			jobs := []string{launch()}
			whole, random := traffic(proxy), rand.New(rand.NewSource(int64(seed)))
			// A cut past the end of a launch that happened to be shorter does not count.
			for proxy.Stats().Cuts < lane.launches {
				if len(jobs) > 2*lane.launches {
					t.Fatalf("%d launches were cut %d times", len(jobs), proxy.Stats().Cuts)
				}
				at := random.Int63n(whole)
				if lane.firstContact && len(jobs)%2 == 0 {
					at = whole - 1 - random.Int63n(8000) // the installation and the launch, not the bulk of the upload
				}
				proxy.CutNextAfter(at, lab.Both)
				jobs = append(jobs, launch())
			}

			var listed []controller.Status
			lab.Eventually(t, "every job to end", func() bool {
				listed = s.user.Jobs(direct.Target)
				return !slices.ContainsFunc(listed, func(job controller.Status) bool { return job.Status == "WORKING" })
			})
			if len(listed) != len(jobs) {
				t.Fatalf("%d launches made %d jobs", len(jobs), len(listed))
			}
			for i, job := range listed {
				if id := jobs[len(jobs)-1-i]; string(job.Job) != id || job.Status != "DONE" {
					t.Errorf("want %s DONE, got %+v", id, job)
				}
				s.wantStarts(string(job.Job), 1)
			}
		})
	}
}
