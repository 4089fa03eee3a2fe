package marker

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"
)

// A frame is the magic, the frame version, four big-endian 32-bit numbers (the
// call's id, the lengths of head and body, and a checksum of all else), a JSON
// head and a binary body.
const (
	frameMagic   = "\xf5jobmon"
	frameVersion = 1
	frameHeader  = len(frameMagic) + 1 + 4*4

	// MaxBody is the size of the largest head or body.
	MaxBody = 32 << 20
	// maxNoise bounds what a login's start-up files may print between frames.
	maxNoise = 4 << 20
)

// A Frame is a request or its reply, which has the same ID.
type Frame struct {
	ID   uint32
	Head json.RawMessage
	Body []byte
	// Transit is how long it took to read, once it had begun to come.
	Transit time.Duration
}

// WriteFrame sends one frame, without copying its body.
func WriteFrame(w io.Writer, id uint32, head any, body []byte) error {
	start, err := startOfFrame(id, head, body)
	if err == nil {
		_, err = w.Write(start)
	}
	if err == nil && len(body) > 0 {
		_, err = w.Write(body)
	}
	return err
}

// EncodeFrame returns the bytes of a frame.
func EncodeFrame(id uint32, head any, body []byte) ([]byte, error) {
	start, err := startOfFrame(id, head, body)
	if err != nil {
		return nil, err
	}
	return append(start, body...), nil
}

// startOfFrame returns all that comes before the body.
func startOfFrame(id uint32, head any, body []byte) ([]byte, error) {
	encoded, err := json.Marshal(head)
	if err != nil {
		return nil, err
	}
	if len(encoded) > MaxBody || len(body) > MaxBody {
		return nil, fmt.Errorf("message is larger than the limit of %d MiB", MaxBody>>20)
	}
	frame := make([]byte, 0, frameHeader+len(encoded))
	frame = append(append(frame, frameMagic...), frameVersion)
	frame = binary.BigEndian.AppendUint32(frame, id)
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(encoded)))
	frame = binary.BigEndian.AppendUint32(frame, uint32(len(body)))
	frame = binary.BigEndian.AppendUint32(frame, checksum(frame[len(frameMagic):], encoded, body))
	return append(frame, encoded...), nil
}

// ReadFrame returns the next frame, passing over any text before it.
func ReadFrame(r *bufio.Reader) (Frame, error) {
	if err := skipToMagic(r); err != nil {
		return Frame{}, err
	}
	var header [frameHeader - len(frameMagic)]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Frame{}, err
	}
	if header[0] != frameVersion {
		return Frame{}, fmt.Errorf("frame has version %d, not %d", header[0], frameVersion)
	}
	number := func(i int) uint32 { return binary.BigEndian.Uint32(header[1+4*i:]) }
	headLen, bodyLen := number(1), number(2)
	if headLen > MaxBody || bodyLen > MaxBody {
		return Frame{}, errors.New("frame is larger than the limit")
	}
	frame, began := Frame{ID: number(0), Head: make([]byte, headLen), Body: newBody(int(bodyLen))}, time.Now()
	for _, part := range [][]byte{frame.Head, frame.Body} {
		if _, err := io.ReadFull(r, part); errors.Is(err, io.EOF) {
			return Frame{}, io.ErrUnexpectedEOF
		} else if err != nil {
			return Frame{}, err
		}
	}
	frame.Transit = time.Since(began)
	if checksum(header[:len(header)-4], frame.Head, frame.Body) != number(3) {
		return Frame{}, errors.New("frame was damaged on the way")
	}
	return frame, nil
}

// ReadHead reads the next frame's head into a value.
func ReadHead(r *bufio.Reader, head any) error {
	frame, err := ReadFrame(r)
	if err != nil {
		return err
	}
	return json.Unmarshal(frame.Head, head)
}

// skipToMagic relies on the magic's first byte occurring in it only once.
func skipToMagic(r *bufio.Reader) error {
	matched := 0
	for range maxNoise {
		b, err := r.ReadByte()
		if err != nil {
			return err
		}
		if b != frameMagic[matched] {
			matched = 0
		}
		if b == frameMagic[matched] {
			matched++
		}
		if matched == len(frameMagic) {
			return nil
		}
	}
	return fmt.Errorf("no frame in %d MiB of other output", maxNoise>>20)
}

func checksum(parts ...[]byte) (sum uint32) {
	for _, part := range parts {
		sum = crc32.Update(sum, crc32.IEEETable, part)
	}
	return sum
}
