package upload

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"jobmon/controller/link"
	"jobmon/marker"
)

// maxPieces bounds a batch of small files.
const maxPieces = 1000

// Send reads the files and passes them to put, in batches that suit the speed
// of the link. Report may be nil.
func (p *Plan) Send(report func(sent, total int64), put func(pieces []marker.Piece, body []byte) error) error {
	b := &batch{put: put, report: func(sent int64) {
		if report != nil {
			report(sent, p.total)
		}
	}}
	for i := range p.entries {
		if e := &p.entries[i]; e.IsDir || e.Link != "" {
			b.pieces = append(b.pieces, e.Piece)
		} else if err := b.addFile(e); err != nil {
			return err
		}
		if len(b.pieces) >= maxPieces {
			if err := b.flush(); err != nil {
				return err
			}
		}
	}
	return b.flush()
}

// Digest identifies the files' names and content; it is "" if there are none. It
// reads those that Send has not.
func (p *Plan) Digest() (digest string, err error) {
	if len(p.entries) == 0 {
		return "", nil
	}
	hash := sha256.New()
	for _, e := range p.entries {
		if e.sum == "" && !e.IsDir && e.Link == "" {
			if e.sum, err = marker.HashFile(e.source); err != nil {
				return "", err
			}
		}
		fmt.Fprintf(hash, "%q %q %s\n", e.Path, e.Link, e.sum)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

type batch struct {
	put    func([]marker.Piece, []byte) error
	report func(sent int64)
	size   link.ChunkSize
	pieces []marker.Piece
	body   []byte
	sent   int64
}

func (b *batch) addFile(e *entry) error {
	file, err := os.Open(e.source)
	if err != nil {
		return fmt.Errorf("cannot upload: %w", err)
	}
	defer file.Close()
	hash := sha256.New()
	for piece := e.Piece; piece.SHA256 == ""; piece.Offset += int64(piece.Length) {
		if len(b.body) >= b.size.Bytes() {
			if err := b.flush(); err != nil {
				return err
			}
		}
		piece.Length = int(min(int64(b.size.Bytes()-len(b.body)), e.info.Size()-piece.Offset))
		b.body = slices.Grow(b.body, piece.Length)[:len(b.body)+piece.Length]
		content := b.body[len(b.body)-piece.Length:]
		_, err := io.ReadFull(file, content)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("cannot upload: %w", err)
		}
		hash.Write(content)
		if err != nil || piece.Offset+int64(piece.Length) == e.info.Size() {
			if now, statErr := file.Stat(); err != nil || statErr != nil || now.Size() != e.info.Size() || !now.ModTime().Equal(e.ModTime) {
				return fmt.Errorf("%s changed while it was uploaded", e.source)
			}
			e.sum = hex.EncodeToString(hash.Sum(nil))
			piece.SHA256 = e.sum
		}
		b.pieces = append(b.pieces, piece)
	}
	return nil
}

func (b *batch) flush() error {
	done := b.size.Time()
	if err := b.put(b.pieces, b.body); err != nil {
		return err
	}
	done(len(b.body))
	b.sent += int64(len(b.body))
	b.report(b.sent)
	b.pieces, b.body = b.pieces[:0], b.body[:0]
	return nil
}
