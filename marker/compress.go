package marker

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
)

// Compress deflates a frame's body at one of package flate's levels. It
// returns the body itself, and false, if that would save little.
func Compress(body []byte, level int) ([]byte, bool) {
	const worthwhile = 4 << 10
	if len(body) < worthwhile {
		return body, false
	}
	compressed := bytes.NewBuffer(make([]byte, 0, len(body)/3))
	writer, err := flate.NewWriter(compressed, level)
	if err != nil {
		return body, false
	}
	_, _ = writer.Write(body) // a Buffer takes all
	_ = writer.Close()
	if compressed.Len() > len(body)-len(body)/16 {
		return body, false
	}
	return compressed.Bytes(), true
}

// Decompress undoes Compress, for a body that had that size.
func Decompress(compressed []byte, size int) ([]byte, error) {
	if size < 0 || size > MaxBody {
		return nil, errors.New("it is larger than the limit")
	}
	body, reader := newBody(size), flate.NewReader(bytes.NewReader(compressed))
	if _, err := io.ReadFull(reader, body); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(reader, make([]byte, 1)); !errors.Is(err, io.EOF) {
		return nil, errors.New("it does not end at its stated size")
	}
	return body, nil
}
