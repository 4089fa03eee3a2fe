package capture

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"jobmon/marker"
)

func wide(text string) string { return string(marker.UTF16([]byte(text))) }

// splitAll returns the text that the writes are stored as, and the bytes that it gives back.
func splitAll(writes ...string) (text, raw string) {
	var texts, raws bytes.Buffer
	splitter := wideSplitter{emit: func(piece []byte, isWide bool) {
		texts.Write(piece)
		raws.Write(marker.Record{Text: piece, Wide: isWide}.Raw())
	}}
	for _, write := range writes {
		splitter.split([]byte(write), false)
	}
	splitter.split(nil, true)
	return texts.String(), raws.String()
}

func TestUTF16IsFoundAmongOtherLines(t *testing.T) {
	narrow := []string{"plain\r\n", "odd\n", "even1\n", "\n", "réussi 完了\r\n", "caf\x82\r\n", "caf\x82s\n", "::jobmon phase x\n"}
	wides := []string{"plain\r\n", "unix\n", "\r\n", "\ufeffmarked\r\n", "上海\r\n", "海上\r\n", "以上です\r\n", "一\r\n", "x《y》\r\n", "ગુજરાતી\r\n", "😀 done\r\n"}
	type line struct{ printed, text string }
	var lines []line
	for _, text := range narrow {
		lines = append(lines, line{text, text})
	}
	for _, text := range wides {
		lines = append(lines, line{wide(text), text})
	}
	for _, first := range lines {
		for _, second := range lines {
			want := first.text + second.text + "end\r\n"
			if got, _ := splitAll(first.printed, second.printed, "end\r\n"); got != want {
				t.Errorf("line by line: got %q, want %q", got, want)
			}
			// A bare LF before the bytes of 一 is also a UTF-16 line ending.
			if second.text == "一\r\n" && first.printed == first.text && !strings.HasSuffix(first.text, "\r\n") {
				continue
			}
			if got, _ := splitAll(first.printed + second.printed + "end\r\n"); got != want {
				t.Errorf("in one write: got %q, want %q", got, want)
			}
		}
	}
}

func TestUTF16MayBeCutAnywhere(t *testing.T) {
	const head, rest = "Version\r\n", "以上 😀 上海\r\nかな\r\n100%\r"
	for printed, cut := wide(rest), 0; cut <= len(printed); cut++ {
		if got, _ := splitAll(wide(head)+printed[:cut], printed[cut:]); got != head+rest {
			t.Errorf("cut at %d: got %q", cut, got)
		}
	}
}

func TestNULsHideNoDirective(t *testing.T) {
	for _, before := range []string{"a\x00b\x00c\x00\n", "one\x00two\x00\n", wide("50%\r") + "\n", "\xff\xfe\n"} {
		const directive = "::jobmon error no\n"
		for _, writes := range [][]string{{before + directive}, {before, directive}} {
			if got, _ := splitAll(writes...); !strings.HasSuffix(got, "\n"+directive) {
				t.Errorf("%q became %q", writes, got)
			}
		}
	}
}

func TestAnyOutputComesBackIntact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"\x00", "\n", "\r", "a", "\xff\xfe", "\xd8", "\xdc", "\x3d\xd8\x00\xde", "\n\x00", "\xfd\xff", marker.DirectivePrefix}
	for range 20000 {
		writes := make([]string, 1+random.IntN(4))
		for i := range writes {
			for range random.IntN(8) {
				writes[i] += parts[random.IntN(len(parts))]
			}
		}
		if _, raw := splitAll(writes...); raw != strings.Join(writes, "") {
			t.Fatalf("%q came back as %q", writes, raw)
		}
	}
}

func TestBinaryOutputStaysInLargePieces(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	pieces := 0
	splitter := wideSplitter{emit: func([]byte, bool) { pieces++ }}
	for piece := range slices.Chunk(noise, 64<<10) {
		splitter.split(piece, false)
	}
	if pieces > 200 {
		t.Errorf("1 MiB took %d writes", pieces)
	}
}
