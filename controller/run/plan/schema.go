package plan

import (
	"encoding/json"
	"reflect"
	"regexp"

	"jobmon/internal/yamlfile"
)

type schema = map[string]any

// Schema returns the JSON Schema of a plan file, made from the types that the
// parser fills.
func Schema() []byte {
	root := schemaOf(reflect.TypeFor[Plan]())
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", "jobmon plan"
	data, _ := json.MarshalIndent(root, "", "  ") // it holds only plain values
	return append(data, '\n')
}

func either(forms ...schema) schema { return schema{"anyOf": forms} }
func listSchema(item schema) schema { return schema{"type": "array", "items": item} }

// textSchema is any single value, since text is taken as written.
func textSchema() schema { return schema{"type": []string{"string", "number", "boolean"}} }

func schemaOf(t reflect.Type) schema {
	texts := either(textSchema(), listSchema(textSchema()))
	switch t {
	case reflect.TypeFor[Template]():
		return textSchema()
	case reflect.TypeFor[Many[string]](), reflect.TypeFor[Many[*Template]](), reflect.TypeFor[Probes](), reflect.TypeFor[ExitCodes]():
		return texts
	case reflect.TypeFor[Pairs]():
		return either(texts, schema{"type": "object", "additionalProperties": textSchema()})
	case reflect.TypeFor[Each]():
		return schema{"type": []string{"string", "array"}}
	case reflect.TypeFor[Default]():
		return schema{}
	case reflect.TypeFor[yamlfile.Duration]():
		return either(schema{"type": "string", "pattern": `^(0|([0-9.]+(ns|us|µs|ms|s|m|h|d))+)$`}, schema{"const": 0})
	case reflect.TypeFor[Strategy]():
		threshold := either(schema{"type": "integer", "minimum": 1}, schema{"type": "string", "pattern": `^(100|[1-9][0-9]?)%$`})
		return either(schema{"enum": []string{"all", "fail_fast"}}, schema{
			"type": "object", "additionalProperties": false, "required": []string{"best_effort"}, "properties": schema{"best_effort": threshold},
		})
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Bool:
		return schema{"type": "boolean"}
	case reflect.Int:
		return schema{"type": "integer", "minimum": 1}
	case reflect.Float64:
		return schema{"type": "number"}
	case reflect.Slice:
		return listSchema(schemaOf(t.Elem()))
	case reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOf(t.Elem())}
	case reflect.Struct:
		return structSchema(t)
	}
	return textSchema()
}

func structSchema(t reflect.Type) schema {
	properties, required := schema{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		key := field.Tag.Get("yaml")
		if key == "" || field.Anonymous {
			continue
		}
		form := field.Type
		flexible, isOption := reflect.Zero(form).Interface().(option)
		if isOption {
			form = flexible.form()
		}
		property := schemaOf(form)
		if options := enumOf(field.Tag); len(options) > 0 {
			property = schema{"enum": options}
		}
		if isOption {
			property = either(property, schema{"type": "string", "pattern": regexp.QuoteMeta(opening)})
		}
		property["description"], properties[key] = field.Tag.Get("doc"), property
		if field.Tag.Get("required") != "" {
			required = append(required, key)
		}
	}
	object := schema{"type": "object", "additionalProperties": false, "properties": properties}
	if len(required) > 0 {
		object["required"] = required
	}
	return object
}
