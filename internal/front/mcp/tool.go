package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"paddock/internal/box"
)

// A tool is an entry of tools/list, and the code behind it.
type tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	InputSchema schema `json:"inputSchema"`
	Annotations effect `json:"annotations"`
	call        func(ctx context.Context, arguments json.RawMessage) result
}

// An effect tells a client how much care a tool deserves.
type effect struct {
	ReadOnly    bool `json:"readOnlyHint"`
	Destructive bool `json:"destructiveHint"`
}

type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitempty"`
	Properties  map[string]schema `json:"properties,omitzero"`
	Items       *schema           `json:"items,omitempty"`
	Required    []string          `json:"required,omitempty"`
}

type result struct {
	Content    []content       `json:"content"`
	Structured json.RawMessage `json:"structuredContent,omitempty"`
	IsError    bool            `json:"isError,omitempty"`
}

type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func failed(err error) result {
	return result{Content: []content{{"text", err.Error()}}, IsError: true}
}

// A call is one use of a tool. It has an engine of its own, so that it gets its own notes.
type call struct {
	*Server
	ctx    context.Context
	engine *box.Engine
}

// newTool describes the fields of In by their tags json and about. Those
// without omitempty are required.
func newTool[In, Out any](s *Server, name string, e effect, run func(call, In) (Out, error), description string) tool {
	input := schemaOf(reflect.TypeFor[In]())
	return tool{name, description, input, e, func(ctx context.Context, arguments json.RawMessage) result {
		in, err := decode[In](arguments, input.Required)
		if err != nil {
			return failed(fmt.Errorf("the arguments of %s: %w", name, err))
		}
		var mu sync.Mutex
		var notes []string
		engine, err := box.New(box.Config{Progress: s.Progress(), Note: func(message string) {
			mu.Lock()
			defer mu.Unlock()
			notes = append(notes, message)
		}})
		if err != nil {
			return failed(err)
		}
		out, err := run(call{s, ctx, engine}, in)
		mu.Lock()
		defer mu.Unlock()
		var r result
		if err != nil {
			r = failed(err)
		} else {
			r.Structured = withNotes(encode(out), notes)
			r.Content = []content{{"text", string(r.Structured)}}
		}
		for _, note := range notes {
			r.Content = append(r.Content, content{"text", "note: " + note})
		}
		return r
	}}
}

// withNotes adds the field notes to a JSON object. A client that reads the
// structured result shows its model nothing else.
func withNotes(object json.RawMessage, notes []string) json.RawMessage {
	var fields map[string]json.RawMessage
	if len(notes) == 0 || json.Unmarshal(object, &fields) != nil {
		return object
	}
	fields["notes"] = encode(notes)
	return encode(fields)
}

func schemaOf(t reflect.Type) schema {
	types := map[reflect.Kind]string{reflect.String: "string", reflect.Bool: "boolean", reflect.Uint: "integer", reflect.Slice: "array"}
	object := schema{Type: "object", Properties: map[string]schema{}}
	for field := range t.Fields() {
		name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
		property := schema{Type: types[field.Type.Kind()], Description: field.Tag.Get("about")}
		if field.Type.Kind() == reflect.Slice {
			property.Items = &schema{Type: types[field.Type.Elem().Kind()]}
		}
		object.Properties[name] = property
		if !optional {
			object.Required = append(object.Required, name)
		}
	}
	return object
}

func decode[In any](arguments json.RawMessage, required []string) (in In, err error) {
	if len(arguments) == 0 {
		arguments = []byte("{}")
	}
	var given map[string]*json.RawMessage
	if json.Unmarshal(arguments, &given) != nil {
		return in, fmt.Errorf("they must be an object, not %.40s", arguments)
	}
	for _, name := range required {
		if given[name] == nil {
			return in, fmt.Errorf("%s is missing", name)
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&in)
	return in, err
}
