package marker

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestIDs(t *testing.T) {
	for _, id := range []string{NewID(), "build-42", "e", "1a", "V1.2"} {
		if err := ValidateID(id); err != nil {
			t.Errorf("%q: %v", id, err)
		}
	}
	for _, id := range []string{"", "42", "1e5", "1e999", "0x1f", "inf", "NaN", "1_000", "../x", "a/b", "-a", ".a", "a.", "a b", "é", strings.Repeat("a", 65)} {
		if ValidateID(id) == nil {
			t.Errorf("%q is accepted", id)
		}
	}
}

func TestASealedSpecKeepsEveryByte(t *testing.T) {
	want := Spec{Command: Strings{"a\xffb", "", `{"bytes":"x"}`, "<é>\u2028"}, Dir: "\xe9t\xe9"}
	sealed, err := Seal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got Spec
	if err := Unseal(append(sealed, "what an older, longer version left"...), &got); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got.Command, want.Command) || got.Dir != want.Dir {
		t.Errorf("got %q in %q", got.Command, got.Dir)
	}
}

func TestUnsealRefusesDamageAndTheFuture(t *testing.T) {
	sealed, _ := Seal(Result{Done: true, Detail: "exit 0"})
	for _, damaged := range []string{"", "\n\n", string(sealed[:len(sealed)/2]), strings.Replace(string(sealed), "exit 0", "exit 1", 1)} {
		if err := Unseal([]byte(damaged), new(Result)); !errors.Is(err, ErrTorn) {
			t.Errorf("%q: got %v", damaged, err)
		}
	}
	future := strings.Replace(string(sealed), `"version":1`, `"version":99`, 1)
	if err := Unseal([]byte(future), new(Result)); err == nil || !strings.Contains(err.Error(), "upgrade jobmon") {
		t.Errorf("got %v", err)
	}
}

func FuzzUnseal(f *testing.F) {
	sealed, _ := Seal(Job{Spec: Spec{Command: Strings{"\xff"}}})
	f.Add(sealed)
	f.Fuzz(func(t *testing.T, stored []byte) {
		var job Job
		if Unseal(stored, &job) != nil {
			return
		}
		if _, err := Seal(job); err != nil {
			t.Fatalf("what was read cannot be written: %v", err)
		}
	})
}

func TestAgesIgnoreTheClockWithinABoot(t *testing.T) {
	earlier := Stamp{Wall: someTime, Boot: "a", Uptime: time.Minute}
	stepped := Stamp{Wall: someTime.Add(5 * time.Hour), Boot: "a", Uptime: 3 * time.Minute}
	if got := stepped.Since(earlier); got != 2*time.Minute {
		t.Errorf("after the clock was set: %v", got)
	}
	if got := (Stamp{Wall: someTime.Add(-time.Hour), Boot: "b"}).Since(earlier); got != 0 {
		t.Errorf("in a boot with its clock behind: %v", got)
	}
}

func TestShortTokensStayDistinct(t *testing.T) {
	long := strings.Repeat("x", 5000)
	if a, b := ShortToken(long+"1"), ShortToken(long+"2"); a == b || len(a) > 200 {
		t.Errorf("got %q and %q", a, b)
	}
	if got := ShortToken("17/42"); got != "17/42" {
		t.Errorf("got %q", got)
	}
}
