package web

import (
	"encoding"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"jobmon/controller"
)

var update = flag.Bool("update", false, "write openapi.json and api.d.ts anew")

// TestDescriptionsMatchTheEndpoints holds the OpenAPI file, and the types by
// which the page's scripts are checked, to the table that the server serves.
func TestDescriptionsMatchTheEndpoints(t *testing.T) {
	d := &describer{schemas: map[string]object{}}
	document, err := json.MarshalIndent(d.document((&API{}).endpoints()), "", " ")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"openapi.json": string(document) + "\n", "api.d.ts": d.declarations()} {
		if *update {
			if err := os.WriteFile(name, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if have, _ := os.ReadFile(name); string(have) != want {
			t.Errorf("%s does not describe the API; run: go test ./controller/web -run Descriptions -update", name)
		}
	}
}

type object = map[string]any

// A describer turns Go types into JSON Schemas, as encoding/json would treat them.
type describer struct{ schemas map[string]object }

func content(mediaType string, schema object) object {
	return object{mediaType: object{"schema": schema}}
}

func (d *describer) document(endpoints []endpoint) object {
	paths := map[string]object{}
	for _, e := range endpoints {
		if paths[e.path] == nil {
			paths[e.path] = object{}
		}
		paths[e.path][strings.ToLower(e.method)] = d.operation(e)
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "jobmon", "version": "1", "description": "The HTTP API of jobmon ui. See docs/web.md."},
		"servers":  []object{{"url": apiRoot}},
		"security": []object{{"bearer": []string{}}, {"query": []string{}}},
		"paths":    paths,
		"components": object{
			"responses": object{"Error": object{
				"description": "As a command's error with --json",
				"content":     content("application/json", d.schema(reflect.TypeFor[controller.ErrorReport](), false)),
			}},
			"schemas": d.schemas,
			"securitySchemes": object{
				"bearer": object{"type": "http", "scheme": "bearer"},
				"query":  object{"type": "apiKey", "in": "query", "name": tokenParameter},
			},
		},
	}
}

func (d *describer) operation(e endpoint) object {
	text := object{"type": "string"}
	parameters := []object{}
	for _, name := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(e.path, -1) {
		parameters = append(parameters, object{"name": name[1], "in": "path", "required": true, "schema": text})
	}
	if strings.Contains(e.path, "{host}") {
		for _, name := range []string{monitorParameter, runParameter} {
			parameters = append(parameters, object{"name": name, "in": "query", "schema": text, "description": "Reach the host with the settings stored for this " + name + "."})
		}
	}
	operation := object{"summary": e.summary}
	if in := d.members(e.in, true); e.method != http.MethodPost {
		properties := in["properties"].(map[string]object)
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			parameters = append(parameters, object{"name": name, "in": "query", "schema": properties[name]})
		}
	} else if e.in != reflect.TypeFor[nothing]() {
		operation["requestBody"] = object{"content": content("application/json", in)}
	}
	success := object{"description": "A file", "content": object{"*/*": object{}}}
	if e.out != nil {
		success = object{"description": "The result", "content": content("application/json", d.schema(e.out, false))}
	} else if e.events != nil {
		data := object{}
		for name, of := range e.events {
			data[name] = d.schema(of, false)
		}
		success = object{"description": "Server-sent events; x-events gives the data of each", "content": content("text/event-stream", text), "x-events": data}
		parameters = append(parameters, object{"name": "Last-Event-ID", "in": "header", "schema": text})
	}
	operation["parameters"] = parameters
	operation["responses"] = object{"200": success, "default": object{"$ref": "#/components/responses/Error"}}
	return operation
}

func orNull(schema object) object {
	if kind, simple := schema["type"].(string); simple {
		schema["type"] = []string{kind, "null"}
	} else if schema["$ref"] != nil {
		return object{"anyOf": []object{schema, {"type": "null"}}}
	}
	return schema
}

// schema describes a type. In an input every member is optional, so its objects are not shared with replies.
func (d *describer) schema(t reflect.Type, input bool) object {
	switch {
	case t.Kind() == reflect.Pointer:
		return d.schema(t.Elem(), input)
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[json.RawMessage]() || t.Kind() == reflect.Interface:
		return object{}
	case t == reflect.TypeFor[controller.Text]():
		return orNull(object{"type": "string"})
	case t.Kind() == reflect.String || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return object{"type": "string"}
	case t.Kind() == reflect.Bool:
		return object{"type": "boolean"}
	case t.Kind() == reflect.Float64:
		return object{"type": "number"}
	case t.Kind() == reflect.Slice:
		return object{"type": "array", "items": d.schema(t.Elem(), input)}
	case t.Kind() == reflect.Map:
		return object{"type": "object", "additionalProperties": d.schema(t.Elem(), input)}
	case t.Kind() != reflect.Struct:
		return object{"type": "integer"}
	case input:
		return d.members(t, true)
	}
	name := nameOf(t)
	if _, known := d.schemas[name]; !known {
		d.schemas[name] = nil // a type may hold itself
		d.schemas[name] = d.members(t, false)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

// nameOf gives Status for controller.Status, RunStatus for run.Status, and RunSummaryPage for a Page[run.Summary].
func nameOf(t reflect.Type) string {
	title := func(word string) string { return strings.ToUpper(word[:1]) + word[1:] }
	pack, name, suffix := path.Base(t.PkgPath()), t.Name(), ""
	if generic, argument, ok := strings.Cut(name, "["); ok {
		pack, name, _ = strings.Cut(path.Base(strings.TrimSuffix(argument, "]")), ".")
		suffix = generic
	}
	if pack == "controller" || pack == "web" || strings.EqualFold(pack, name) {
		return title(name) + suffix
	}
	return title(pack) + title(name) + suffix
}

func (d *describer) members(t reflect.Type, input bool) object {
	properties, required := map[string]object{}, []string{}
	var add func(reflect.Type, bool)
	add = func(t reflect.Type, optional bool) {
		var embedded []reflect.Type
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous && name == "" {
				embedded = append(embedded, field.Type)
			} else if field.IsExported() && name != "-" && properties[name] == nil {
				schema, omitted := d.schema(field.Type, input), strings.Contains(options, "omit")
				if !input && !omitted && field.Type.Kind() == reflect.Pointer {
					schema = orNull(schema)
				}
				if doc := field.Tag.Get("doc"); doc != "" {
					schema["description"] = doc
				}
				if properties[name] = schema; !input && !omitted && !optional {
					required = append(required, name)
				}
			}
		}
		for _, inner := range embedded {
			if inner.Kind() == reflect.Pointer {
				add(inner.Elem(), true)
			} else {
				add(inner, optional)
			}
		}
	}
	add(t, false)
	members := object{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		members["required"] = required
	}
	return members
}

func (d *describer) declarations() string {
	var text strings.Builder
	text.WriteString("// Code generated by \"go test -run Descriptions -update\". DO NOT EDIT.\n\ndeclare namespace Api {\n")
	for _, name := range slices.Sorted(maps.Keys(d.schemas)) {
		fmt.Fprintf(&text, "  interface %s {\n", name)
		properties := d.schemas[name]["properties"].(map[string]object)
		required, _ := d.schemas[name]["required"].([]string)
		for _, key := range slices.Sorted(maps.Keys(properties)) {
			fmt.Fprintf(&text, "    %s%s: %s;\n", key, map[bool]string{false: "?"}[slices.Contains(required, key)], typeScript(properties[key]))
		}
		text.WriteString("  }\n")
	}
	return text.String() + "}\n"
}

func typeScript(schema object) string {
	if ref, ok := schema["$ref"].(string); ok {
		return path.Base(ref)
	} else if choices, ok := schema["anyOf"].([]object); ok {
		return typeScript(choices[0]) + " | null"
	}
	switch kind := schema["type"].(type) {
	case []string:
		return typeScript(object{"type": kind[0]}) + " | null"
	case string:
		switch kind {
		case "integer":
			return "number"
		case "array":
			return "Array<" + typeScript(schema["items"].(object)) + ">"
		case "object":
			return "Record<string, " + typeScript(schema["additionalProperties"].(object)) + ">"
		}
		return kind
	}
	return "any"
}
