//go:build unix

package host

// Decode returns a program's output as it is: Unix has no code pages.
func Decode(output string) string { return output }

// Encodings returns the other forms in which programs print a text.
func Encodings([]byte) [][]byte { return nil }
