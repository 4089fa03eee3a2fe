package marker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// FormatVersion is the version of a job directory's files and of its log.
const FormatVersion = 1

// ErrTorn means that a stored file was not written whole.
var ErrTorn = errors.New("the file is incomplete or damaged")

type envelope struct {
	Version int             `json:"version"`
	CRC     uint32          `json:"crc32"`
	Data    json.RawMessage `json:"data"`
}

// Seal encodes a value for storage: one line of JSON with the format version
// and a checksum.
func Seal(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"version":%d,"crc32":%d,"data":%s}`+"\n", FormatVersion, crc32.ChecksumIEEE(data), data), nil
}

// Unseal decodes what Seal wrote. It ignores all after the first line, so that
// a file can be overwritten in place.
func Unseal(stored []byte, value any) error {
	line, _, _ := bytes.Cut(stored, []byte("\n"))
	var sealed envelope
	if json.Unmarshal(line, &sealed) != nil {
		return ErrTorn
	}
	if sealed.Version > FormatVersion {
		return fmt.Errorf("it has format version %d and this jobmon reads up to %d; upgrade jobmon", sealed.Version, FormatVersion)
	}
	if sealed.Version < 1 || crc32.ChecksumIEEE(sealed.Data) != sealed.CRC {
		return ErrTorn
	}
	return json.Unmarshal(sealed.Data, value)
}
