package marker

import (
	"bytes"
	"compress/flate"
	"errors"
	"io"
)

// Compress deflates a frame's body, as fast as may be.
func Compress(body []byte) []byte {
	var compressed bytes.Buffer
	// The level is valid, and a Buffer takes all.
	writer, _ := flate.NewWriter(&compressed, flate.BestSpeed)
	_, _ = writer.Write(body)
	_ = writer.Close()
	return compressed.Bytes()
}

// Decompress undoes Compress, for a body of at most MaxBody.
func Decompress(compressed []byte) ([]byte, error) {
	body := bytes.NewBuffer(make([]byte, 0, 4*len(compressed)))
	n, err := body.ReadFrom(io.LimitReader(flate.NewReader(bytes.NewReader(compressed)), MaxBody+1))
	if err == nil && n > MaxBody {
		err = errors.New("it is larger than the limit")
	}
	return body.Bytes(), err
}
