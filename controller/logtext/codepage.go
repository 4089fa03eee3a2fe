package logtext

import (
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// oemPages holds the OEM code pages of Windows that x/text has.
var oemPages = map[uint32]encoding.Encoding{
	437: charmap.CodePage437, 850: charmap.CodePage850, 852: charmap.CodePage852, 855: charmap.CodePage855,
	858: charmap.CodePage858, 860: charmap.CodePage860, 862: charmap.CodePage862, 863: charmap.CodePage863,
	865: charmap.CodePage865, 866: charmap.CodePage866, 874: charmap.Windows874, 1258: charmap.Windows1258,
	932: japanese.ShiftJIS, 936: simplifiedchinese.GBK, 949: korean.EUCKR, 950: traditionalchinese.Big5,
}

// fromCodePage decodes a line that is not UTF-8. One that is, but for a last
// character that was cut off, stays as it is.
func fromCodePage(page uint32, line []byte) []byte {
	oem := oemPages[page]
	if oem == nil || utf8.Valid(line) || isCutUTF8(line) {
		return line
	}
	if text, err := oem.NewDecoder().Bytes(line); err == nil {
		return text
	}
	return line
}

func isCutUTF8(line []byte) bool {
	if last := len(line) - 1; line[last] == '\n' {
		line = line[:last]
	}
	whole := line[:wholeCharacters(line)]
	return utf8.Valid(whole) && utf8.RuneCount(whole) < len(whole)
}
