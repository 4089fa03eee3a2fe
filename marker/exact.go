package marker

import (
	"encoding/json"
	"unicode/utf8"
)

// Exact is a string that passes through JSON byte for byte. JSON strings hold
// only UTF-8, so any other value travels as {"bytes": BASE64}.
type Exact string

type exactBytes struct {
	Bytes []byte `json:"bytes"`
}

func (e Exact) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(e)) {
		return json.Marshal(string(e))
	}
	return json.Marshal(exactBytes{[]byte(e)})
}

func (e *Exact) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(e))
	}
	var value exactBytes
	err := json.Unmarshal(data, &value)
	*e = Exact(value.Bytes)
	return err
}

// Strings is a list whose members pass through JSON as Exact does.
type Strings []string

func (s Strings) MarshalJSON() ([]byte, error) {
	return json.Marshal(convert[Exact](s))
}

func (s *Strings) UnmarshalJSON(data []byte) error {
	var values []Exact
	err := json.Unmarshal(data, &values)
	*s = convert[string](values)
	return err
}

func convert[To, From ~string](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}
