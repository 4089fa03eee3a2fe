// Package yamlfile is the strict reader of every YAML file that users write.
// Its errors name the file and line, and never quote the file, which may hold
// a secret by mistake.
package yamlfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An Error is a fault in a file.
type Error struct {
	File string
	Line int
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

func errorAt(line int, format string, args ...any) error {
	return &Error{Line: line, Err: fmt.Errorf(format, args...)}
}

// A File remembers where each key of a decoded file was.
type File struct {
	name string
	root *node
}

// Read decodes the file at path, as Decode does. The error for a missing file
// matches fs.ErrNotExist.
func Read(path string, into any) (*File, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return Decode(path, []byte(text), into)
}

// ReadText returns a file as Decode sees it: in UTF-8, with no BOM, and with \n for each line end.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return "", err
	}
	text, err := toText(content)
	if err != nil {
		return "", inFile(path, err)
	}
	return text, nil
}

// Decode fills the value that into points to. A struct's keys are its fields'
// yaml tags (",inline" is understood), and any other key is an error. A string
// gets the text as written, so 1.10 stays 1.10. A key with no value leaves its
// field as it was. A type may implement encoding.TextUnmarshaler or Unmarshaler.
func Decode(name string, content []byte, into any) (*File, error) {
	return decode(name, content, into, checkTyping)
}

// DecodeStored is Decode for text that was accepted once, which no later check for slips of typing may refuse.
func DecodeStored(name string, content []byte, into any) (*File, error) {
	return decode(name, content, into, func(string, token.Tokens) error { return nil })
}

func decode(name string, content []byte, into any, check func(string, token.Tokens) error) (*File, error) {
	root, err := parse(content, check)
	if err == nil {
		err = root.decode(reflect.ValueOf(into).Elem(), "the file")
	}
	if err != nil {
		return nil, inFile(name, err)
	}
	return &File{name: name, root: root}, nil
}

// inFile gives any fault the file's name, and the best line that is known.
func inFile(name string, err error) *Error {
	located := &Error{Line: 1, Err: err}
	if syntax, ok := errors.AsType[yaml.Error](err); ok {
		located.Err = errors.New(syntax.GetMessage())
		if at := syntax.GetToken(); at != nil {
			located.Line = at.Position.Line
		}
	} else {
		errors.As(err, &located)
	}
	located.File = name
	return located
}

// At returns err as an *Error at the line of a path, made of keys (strings)
// and list indexes (ints). Where the path leads to nothing, the line is that of
// its last part that exists.
func (f *File) At(err error, path ...any) error {
	_, line := f.find(path)
	return &Error{File: f.name, Line: line, Err: err}
}

// Keys returns the keys of the mapping at a path, in the order of the file.
func (f *File) Keys(path ...any) []string {
	var keys []string
	if found, _ := f.find(path); found != nil && found.shape == mapping {
		for _, e := range found.entries {
			keys = append(keys, e.key)
		}
	}
	return keys
}

func (f *File) find(path []any) (*node, int) {
	at, line := f.root, f.root.line
	for _, part := range path {
		next, nextLine := at.child(part)
		if next == nil {
			return nil, line
		}
		at, line = next, nextLine
	}
	return at, line
}

func parse(content []byte, check func(string, token.Tokens) error) (*node, error) {
	text, err := toText(content)
	if err != nil {
		return nil, err
	}
	tokens := lexer.Tokenize(text)
	if err := cmp.Or(checkShape(tokens), check(text, tokens)); err != nil {
		return nil, err
	}
	// The tree finds duplicate keys, and words the error.
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, err
	}
	var body ast.Node
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if body != nil {
			return nil, errorAt(lineOf(document.Body), "a second document begins: the file must hold only one")
		}
		body = document.Body
	}
	if body == nil {
		return &node{line: 1}, nil
	}
	return anchors{}.build(body)
}

func toText(content []byte) (string, error) {
	if len(content) > MaxSize {
		return "", fmt.Errorf("the file is larger than %d MiB", MaxSize>>20)
	}
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return "", err
	}
	if bad := bytes.IndexAny(content, "\x00"+string(utf8.RuneError)); bad >= 0 {
		return "", errorAt(1+bytes.Count(content[:bad], []byte("\n")), "this is not UTF-8 text: save the file as UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), nil
}
