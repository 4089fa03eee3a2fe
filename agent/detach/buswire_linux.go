package detach

import "encoding/binary"

// D-Bus begins each value at a multiple of its type's size.
const numberSize, structSize = 4, 8

func aligned(offset, size int) int { return (offset + size - 1) / size * size }

// An encoder writes values in D-Bus's little-endian form.
type encoder []byte

func (e *encoder) align(size int) { *e = append(*e, make([]byte, aligned(len(*e), size)-len(*e))...) }

func (e *encoder) number(n uint32) {
	e.align(numberSize)
	*e = binary.LittleEndian.AppendUint32(*e, n)
}

func (e *encoder) text(s string) {
	e.number(uint32(len(s)))
	*e = append(append(*e, s...), 0)
}

func (e *encoder) signature(s string) { *e = append(append(append(*e, byte(len(s))), s...), 0) }

// array has fill write the members, which are aligned to that size.
func (e *encoder) array(size int, fill func()) {
	e.number(0)
	length := len(*e) - numberSize
	e.align(size)
	start := len(*e)
	fill()
	binary.LittleEndian.PutUint32((*e)[length:], uint32(len(*e)-start))
}

// A decoder reads values. Past the end they are zero, and short is set.
type decoder struct {
	order binary.ByteOrder
	data  []byte
	at    int
	short bool
}

func (d *decoder) take(n int) []byte {
	if d.short = d.short || n > len(d.data)-d.at; d.short {
		return nil
	}
	d.at += n
	return d.data[d.at-n : d.at]
}

func (d *decoder) number() int {
	d.at = aligned(d.at, numberSize)
	if b := d.take(numberSize); b != nil {
		return int(d.order.Uint32(b))
	}
	return 0
}

func (d *decoder) terminated(length int) string {
	defer d.take(1)
	return string(d.take(length))
}

func (d *decoder) text() string { return d.terminated(d.number()) }

func (d *decoder) signature() string {
	if length := d.take(1); length != nil {
		return d.terminated(int(length[0]))
	}
	return ""
}

func (d *decoder) texts() (all []string) {
	length := d.number()
	for end := d.at + length; d.at < end && !d.short; {
		all = append(all, d.text())
	}
	return all
}
