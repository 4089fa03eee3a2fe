package yamlfile

import (
	"encoding"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// An Unmarshaler is a type that can be written in several forms. It calls
// decode with a pointer to each form in turn.
type Unmarshaler interface {
	UnmarshalYAML(decode func(into any) error) error
}

// decode stores the node in target; name is what errors call it. The library's
// own decoder is too lax for this: it rewrites 1.10 and 007 on their way into a
// string, rounds 1.5 into an int, and skips a mapping that has a numeric key.
func (n *node) decode(target reflect.Value, name string) error {
	if n.shape == null {
		return nil
	}
	switch custom := target.Addr().Interface().(type) {
	case Unmarshaler:
		return n.locate(name, custom.UnmarshalYAML(func(into any) error {
			return n.decode(reflect.ValueOf(into).Elem(), name)
		}))
	case encoding.TextUnmarshaler:
		if n.shape != scalar {
			return n.mismatch(name, scalar)
		}
		return n.locate(name, custom.UnmarshalText([]byte(n.text)))
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return n.decode(target.Elem(), name)
	case reflect.Interface:
		target.Set(reflect.ValueOf(n.plain()))
		return nil
	case reflect.Struct:
		return n.decodeStruct(target, name)
	case reflect.Map:
		return n.decodeMap(target, name)
	case reflect.Slice:
		return n.decodeList(target, name)
	default:
		return n.decodeScalar(target, name)
	}
}

func (n *node) locate(name string, err error) error {
	if _, located := errors.AsType[*Error](err); located || err == nil {
		return err
	}
	return errorAt(n.line, "%s: %w", name, err)
}

func (n *node) mismatch(name string, want shape) error {
	return errorAt(n.line, "%s must be %s, not %s", name, want, n.shape)
}

// plain returns the node as JSON's Go types would hold it, integers aside.
func (n *node) plain() any {
	switch n.shape {
	case list:
		items := make([]any, len(n.entries))
		for i, e := range n.entries {
			items[i] = e.value.plain()
		}
		return items
	case mapping:
		values := make(map[string]any, len(n.entries))
		for _, e := range n.entries {
			values[e.key] = e.value.plain()
		}
		return values
	default:
		return n.value
	}
}

func (n *node) decodeScalar(target reflect.Value, name string) error {
	if n.shape != scalar {
		return n.mismatch(name, scalar)
	}
	switch {
	case target.Kind() == reflect.Bool:
		text := strings.ToLower(n.text)
		if text != "true" && text != "false" {
			return errorAt(n.line, "%s must be true or false", name)
		}
		target.SetBool(text == "true")
	case target.CanInt():
		number, err := strconv.ParseInt(n.text, 10, target.Type().Bits())
		if err != nil {
			return errorAt(n.line, "%s must be a whole number: %w", name, errors.Unwrap(err))
		}
		target.SetInt(number)
	case target.CanUint():
		number, err := strconv.ParseUint(n.text, 10, target.Type().Bits())
		if err != nil {
			return errorAt(n.line, "%s must be a whole number, 0 or more: %w", name, errors.Unwrap(err))
		}
		target.SetUint(number)
	case target.CanFloat():
		number, err := strconv.ParseFloat(n.text, target.Type().Bits())
		if err != nil || strings.ContainsAny(n.text, "nN") { // NaN and Inf
			return errorAt(n.line, "%s must be a number", name)
		}
		target.SetFloat(number)
	default:
		target.SetString(n.text)
	}
	return nil
}

func (n *node) decodeList(target reflect.Value, name string) error {
	if n.shape != list {
		return errorAt(n.line, "%s must be a list, as in [a, b], not %s", name, n.shape)
	}
	target.Set(reflect.MakeSlice(target.Type(), len(n.entries), len(n.entries)))
	for i, e := range n.entries {
		if e.value.shape == null && target.Type().Elem().Kind() != reflect.Interface {
			return errorAt(e.line, "an item of %s is empty: remove it, or quote it if it is text", name)
		}
		if err := e.value.decode(target.Index(i), "an item of "+name); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) decodeMap(target reflect.Value, name string) error {
	if n.shape != mapping {
		return n.mismatch(name, mapping)
	}
	target.Set(reflect.MakeMapWithSize(target.Type(), len(n.entries)))
	for _, e := range n.entries {
		value := reflect.New(target.Type().Elem()).Elem()
		if err := e.value.decode(value, e.key); err != nil {
			return err
		}
		target.SetMapIndex(reflect.ValueOf(e.key).Convert(target.Type().Key()), value)
	}
	return nil
}

func (n *node) decodeStruct(target reflect.Value, name string) error {
	if n.shape != mapping {
		return n.mismatch(name, mapping)
	}
	fields := fieldsByKey(target)
	for _, e := range n.entries {
		field, known := fields[e.key]
		if !known {
			return errorAt(e.line, "unknown key %q in %s: the keys are %s",
				e.key, name, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
		if err := e.value.decode(field, e.key); err != nil {
			return err
		}
	}
	return nil
}

func fieldsByKey(target reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for i := range target.NumField() {
		switch key, option, _ := strings.Cut(target.Type().Field(i).Tag.Get("yaml"), ","); {
		case option == "inline":
			maps.Copy(fields, fieldsByKey(target.Field(i)))
		case key != "" && key != "-":
			fields[key] = target.Field(i)
		}
	}
	return fields
}
