package web

import (
	"bytes"
	"encoding/json"
	"net/http"
	"time"
)

// appendJSON appends a value on one line, as --json prints it.
func appendJSON(text []byte, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(text)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return buffer.Bytes(), err
}

func reply(w http.ResponseWriter, status int, value any) error {
	body, err := appendJSON(nil, value)
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = deliver(w, body) // nobody is left to tell
	}
	return err
}

// deliver writes at once, and gives up on a reader that has stopped reading.
func deliver(w http.ResponseWriter, data []byte) error {
	const part = 64 << 10
	control := http.NewResponseController(w)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	for {
		_ = control.SetWriteDeadline(time.Now().Add(patience))
		n, err := w.Write(data[:min(len(data), part)])
		if data = data[n:]; err != nil {
			return err
		} else if len(data) == 0 {
			return control.Flush()
		}
	}
}
