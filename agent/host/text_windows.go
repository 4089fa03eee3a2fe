package host

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	getOEMCP            = Kernel32.NewProc("GetOEMCP")
	wideCharToMultiByte = Kernel32.NewProc("WideCharToMultiByte")
)

// CodePage returns the code page of console programs; 0 means none.
func CodePage() uint32 {
	page, _, _ := getOEMCP.Call()
	return uint32(page)
}

// Decode returns a program's output as UTF-8. A line that is not is in the OEM code page.
func Decode(output string) string {
	if utf8.ValidString(output) {
		return output
	}
	var text strings.Builder
	for line := range strings.Lines(output) {
		if !utf8.ValidString(line) {
			wide := make([]uint16, len(line))
			if n, err := windows.MultiByteToWideChar(CodePage(), 0, unsafe.StringData(line), int32(len(line)), &wide[0], int32(len(wide))); err == nil {
				line = string(utf16.Decode(wide[:n]))
			}
		}
		text.WriteString(line)
	}
	return text.String()
}

// Encodings returns a text as programs print it in the OEM and ANSI code pages.
func Encodings(text []byte) (forms [][]byte) {
	wide := utf16.Encode([]rune(string(text)))
	if len(wide) == 0 {
		return nil
	}
	for _, page := range []uint32{CodePage(), windows.GetACP()} {
		form := make([]byte, 4*len(wide))
		n, _, _ := wideCharToMultiByte.Call(uintptr(page), 0, uintptr(unsafe.Pointer(&wide[0])), uintptr(len(wide)),
			uintptr(unsafe.Pointer(&form[0])), uintptr(len(form)), 0, 0)
		// A text that the page cannot hold at all leaves nothing but question marks.
		if form = form[:int32(n)]; strings.Trim(string(form), "?") != "" {
			forms = append(forms, form)
		}
	}
	return forms
}
