package capture

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMask(t *testing.T) {
	for _, c := range []struct {
		secrets    []string
		text, want string
	}{
		{[]string{"hunter2"}, "pw=hunter2, hunter, hunter2hunter2", "pw=***, hunter, ******"},
		{[]string{"abcd", "cdef"}, "<abcdef>", "<***>"},
		{[]string{"aba"}, "ababa", "***"},
		{[]string{"one\ntwo\n"}, "one\r\ntwo!", "***!"},
		{[]string{"{\n  first-line\n  second-line\n}"}, "> first-line > second-line {}", "> *** > *** {}"},
		{[]string{"it's"}, `+ pw='it'\''s'`, "+ pw='***'"},
		{[]string{"ends"}, "it en", "it en"},
	} {
		if got := MaskText(c.text, c.secrets); got != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.secrets, c.text, got, c.want)
		}
	}
}

func TestMaskingDoesNotDependOnHowOutputIsSplit(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 3))
		word := func(length int) (text string) {
			for range length {
				text += string("abc"[random.IntN(3)])
			}
			return text
		}
		secrets, text := []string{word(2 + random.IntN(4)), word(2 + random.IntN(4))}, word(40)
		masker, got := NewMasker(secrets), ""
		for rest := text; rest != ""; {
			n := 1 + random.IntN(min(len(rest), 5))
			got, rest = got+string(masker.Mask([]byte(rest[:n]), false)), rest[n:]
		}
		got += string(masker.Mask(nil, true))
		if want := MaskText(text, secrets); got != want || strings.Contains(got, secrets[0]) || strings.Contains(got, secrets[1]) {
			t.Fatalf("seed %d: %q in %q: got %q in pieces and %q whole", seed, secrets, text, got, want)
		}
	}
}

func TestOnlyAPossibleSecretIsHeldBack(t *testing.T) {
	if got := NewMasker([]string{"hunter2"}).Mask([]byte("Password: hun"), false); string(got) != "Password: " {
		t.Errorf("got %q", got)
	}
}
