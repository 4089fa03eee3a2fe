package child

import (
	"bytes"
	"crypto/rand"
	"os"
	"sync/atomic"
)

// A pipe carries a program's output. A process that the program leaves behind
// may hold it open, and on a busy machine any time limit can cut the output
// short. So its end is a random mark, written once the program has exited.
type pipe struct {
	reader, writer *os.File
	mark           atomic.Pointer[[]byte]
	// rest is what was left to read before the mark.
	rest *bytes.Reader
}

// newPipe returns a pipe even with an error. Its files are then nil.
func newPipe() (*pipe, error) {
	reader, writer, err := os.Pipe()
	return &pipe{reader: reader, writer: writer}, err
}

// seal ends the pipe after what it now holds. It blocks while the pipe is full.
func (p *pipe) seal() {
	mark := []byte(rand.Text())
	p.mark.Store(&mark)
	_, _ = p.writer.Write(mark) // it fails once the reader is closed
	_ = p.writer.Close()
}

func (p *pipe) Read(b []byte) (int, error) {
	if p.rest == nil {
		n, err := p.reader.Read(b)
		mark := p.mark.Load()
		if mark == nil || err != nil {
			return n, err
		}
		text := bytes.Clone(b[:n])
		for block := make([]byte, 32<<10); !bytes.Contains(text, *mark); text = append(text, block[:n]...) {
			if n, err = p.reader.Read(block); err != nil {
				return 0, err
			}
		}
		text, _, _ = bytes.Cut(text, *mark)
		p.rest = bytes.NewReader(text)
	}
	return p.rest.Read(b)
}

func (p *pipe) Close() error { return p.reader.Close() }
