package detach

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	// busPatience bounds a whole talk.
	busPatience = 15 * time.Second
	// maxMessage is the D-Bus specification's limit for an array.
	maxMessage = 64 << 20
)

// A bus is a D-Bus connection that makes one call at a time. Starting systemd-run
// or loginctl to make it costs several times as much as the call.
type bus struct {
	net.Conn
	in     *bufio.Reader
	serial uint32
}

// A busError is the other side's refusal of a call.
type busError string

func (e busError) Error() string { return string(e) }

// joinBus connects to a bus that routes calls between programs.
func joinBus(socket string) (*bus, error) {
	b, err := dialBus(socket)
	if err != nil {
		return nil, err
	}
	const self = "org.freedesktop.DBus"
	if _, err := b.call(busMethod{self, "/org/freedesktop/DBus", self, "Hello", ""}, nil); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// dialBus logs in to one program as this process's user.
func dialBus(socket string) (*bus, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	b, answer := &bus{Conn: conn, in: bufio.NewReader(conn)}, ""
	_ = conn.SetDeadline(time.Now().Add(busPatience))
	// BEGIN goes ahead of the answer: systemd may overlook a call that it reads along with it.
	if _, err = fmt.Fprintf(conn, "\x00AUTH EXTERNAL %x\r\nBEGIN\r\n", strconv.Itoa(os.Geteuid())); err == nil {
		answer, err = b.in.ReadString('\n')
	}
	if err == nil && !strings.HasPrefix(answer, "OK ") {
		err = fmt.Errorf("%s refused the login: %q", socket, strings.TrimSpace(answer))
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return b, nil
}

// A busMethod is what a call calls, with the signature of its arguments.
type busMethod struct{ service, object, iface, name, signature string }

// The kinds of message, and the fields of a header.
const (
	kindCall, kindReturn, kindError = 1, 2, 3

	fieldObject, fieldInterface, fieldMember, fieldService, fieldSignature = 1, 2, 3, 6, 8
)

// call returns the reply's values.
func (b *bus) call(m busMethod, arguments encoder) (*decoder, error) {
	const version = 1
	b.serial++
	message := encoder{'l', kindCall, 0, version}
	message.number(uint32(len(arguments)))
	message.number(b.serial)
	field := func(code byte, signature string) *encoder {
		message.align(structSize)
		message = append(message, code)
		message.signature(signature)
		return &message
	}
	message.array(structSize, func() {
		field(fieldObject, "o").text(m.object)
		field(fieldInterface, "s").text(m.iface)
		field(fieldMember, "s").text(m.name)
		field(fieldService, "s").text(m.service)
		field(fieldSignature, "g").signature(m.signature)
	})
	message.align(structSize)
	if _, err := b.Write(append(message, arguments...)); err != nil {
		return nil, err
	}
	// With one call open, the first message that is no signal answers it.
	for {
		switch kind, body, err := b.receive(); {
		case err != nil || kind == kindReturn:
			return body, err
		case kind == kindError:
			return nil, busError(body.text())
		}
	}
}

func (b *bus) receive() (kind byte, body *decoder, err error) {
	var head [16]byte
	if _, err := io.ReadFull(b.in, head[:]); err != nil {
		return 0, nil, err
	}
	body = &decoder{order: binary.LittleEndian}
	if head[0] == 'B' {
		body.order = binary.BigEndian
	}
	bodySize, fieldsSize := body.order.Uint32(head[4:]), body.order.Uint32(head[12:])
	if max(bodySize, fieldsSize) > maxMessage {
		return 0, nil, errors.New("a D-Bus message is too large")
	}
	body.data = make([]byte, bodySize)
	if _, err = b.in.Discard(aligned(int(fieldsSize), structSize)); err == nil {
		_, err = io.ReadFull(b.in, body.data)
	}
	return head[1], body, err
}
