package logtext

import "testing"

func TestLinesAreReadInTheOEMCodePageUnlessUTF8(t *testing.T) {
	for _, c := range []struct {
		page       uint32
		line, want string
	}{
		{850, "r\x82ussi \x85 100%\r\n", "réussi à 100%\r\n"},
		{850, "fen\x88tre ferm\x82e \xe1\n", "fenêtre fermée ß\n"},
		{857, "ba\x9far\x8dl\x8d\xff\r\n", "başarılı\u00a0\r\n"},
		{737, "\x8e\x89\xff", "ΟΚ\u00a0"},
		{866, "\x83\xae\xe2\xae\xa2\xae\r\n", "Готово\r\n"},
		{932, "\x95\x5c\x8e\xa6\x82\xb5\x82\xdc\x82\xb7\r\n", "表示します\r\n"},
		{932, "表示します\r\n", "表示します\r\n"},
		{932, "表示\xe3\x81\n", "表示\xe3\x81\n"},
		{0, "r\x82ussi\n", "r\x82ussi\n"},
	} {
		if got := string(fromCodePage(c.page, []byte(c.line))); got != c.want {
			t.Errorf("%q in page %d: got %q, want %q", c.line, c.page, got, c.want)
		}
	}
}
