package ship

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/google/jsonschema-go/jsonschema"

	"paddock/internal/box/recipe"
	"paddock/internal/dim/project"
	"paddock/internal/sys/yamlfile"
)

// A format is a kind of file, with its schema and its parser.
type format struct {
	schema *jsonschema.Resolved
	parse  func(text string) error
}

func formats(t *testing.T) map[string]format {
	tree := func(read func(*yamlfile.Node) error) func(string) error {
		return func(text string) error {
			root, err := yamlfile.Parse("file", []byte(text), yamlfile.AllowAliases)
			if err != nil {
				return err
			}
			return read(root)
		}
	}
	all := map[string]format{}
	for name, parse := range map[string]func(string) error{
		"dabs":      tree(func(n *yamlfile.Node) error { _, err := recipe.Parse(n); return err }),
		"workspace": tree(func(n *yamlfile.Node) error { _, _, err := recipe.ParseWorkspace(n); return err }),
		"repos":     func(text string) error { _, err := project.ParseManifest([]byte(text)); return err },
	} {
		var schema jsonschema.Schema
		if err := json.Unmarshal([]byte(read(t, filepath.Join(repository, "schemas", name+".schema.json"))), &schema); err != nil {
			t.Fatal(err)
		}
		resolved, err := schema.Resolve(nil)
		if err != nil {
			t.Fatal(err)
		}
		all[name] = format{resolved, parse}
	}
	return all
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func (f format) validate(text string) error {
	var document any
	data, err := yaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = json.Unmarshal(data, &document)
	}
	if err != nil {
		return err
	}
	return f.schema.Validate(document)
}

// A parser lists its keys when it meets an unknown one. So at each mapping of a
// schema, this plants one and compares the list.
func TestSchemasHaveTheParsersKeys(t *testing.T) {
	known := regexp.MustCompile(`unknown key "planted" .*\(known: (.*)\)`)
	for name, f := range formats(t) {
		mappings := 0
		var visit func(s *jsonschema.Schema, before, after string)
		visit = func(s *jsonschema.Schema, before, after string) {
			if definition, isReference := strings.CutPrefix(s.Ref, "#/definitions/"); isReference {
				s = f.schema.Schema().Definitions[definition]
			}
			for _, form := range s.AnyOf {
				visit(form, before, after)
			}
			if s.Items != nil {
				visit(s.Items, before+"[", "]"+after)
			} else if len(s.Properties) == 0 && s.AdditionalProperties != nil {
				visit(s.AdditionalProperties, before+"{a: ", "}"+after)
			}
			for key, value := range s.Properties {
				if key == "upstreams" {
					key = "repositories: {a: {}}, " + key
				}
				if before == "" && name == "repos" {
					key = "schemaVersion: 1, " + key
				}
				visit(value, before+"{"+key+": ", "}"+after)
			}
			if len(s.Properties) == 0 {
				return
			}
			mappings++
			text := before + "{planted: 1}" + after
			var listed []string
			if err := f.parse(text); err != nil && known.MatchString(err.Error()) {
				listed = strings.Split(known.FindStringSubmatch(err.Error())[1], ", ")
			}
			slices.Sort(listed)
			if have := slices.Sorted(maps.Keys(s.Properties)); !slices.Equal(have, listed) || f.validate(text) == nil {
				t.Errorf("at %s, schemas/%s.schema.json must take exactly %v, and has %v", text, name, listed, have)
			}
		}
		if visit(f.schema.Schema(), "", ""); mappings < 3 {
			t.Errorf("%s: only %d mappings were compared", name, mappings)
		}
	}
}

func TestSchemasAgreeWithTheParsers(t *testing.T) {
	all := formats(t)
	for line := range strings.Lines(read(t, "testdata/documents.txt")) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
		if len(fields) < 3 || fields[0] == "#" {
			continue
		}
		good, name, text := fields[0] == "good", fields[1], fields[2]
		if name == "recipe" {
			name, text = "dabs", "recipes: {r: "+text+"}"
		}
		if parser, schema := all[name].parse(text), all[name].validate(text); (parser == nil) != good || (schema == nil) != good {
			t.Errorf("%sthe parser says %v, and the schema %v", line, parser, schema)
		}
	}
}

func TestSchemasAcceptTheManualsExamples(t *testing.T) {
	texts := []string{recipe.Starter("/")}
	examples, _ := filepath.Glob(repository + "/examples/*/dabs.yaml")
	for _, path := range examples {
		texts = append(texts, read(t, path))
	}
	pages, _ := filepath.Glob(repository + "/docs/*.md")
	for _, path := range pages {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, path), -1) {
			texts = append(texts, block[1])
		}
	}
	checked := 0
	for name, f := range formats(t) {
		for _, text := range texts {
			// Others are of another format, parts of a file, or only a comment.
			if f.parse(text) != nil || !regexp.MustCompile(`(?m)^\w+:`).MatchString(text) {
				continue
			}
			checked++
			if err := f.validate(text); err != nil {
				t.Errorf("the schema of %s refuses:\n%s%v", name, text, err)
			}
		}
	}
	if checked < 5 {
		t.Errorf("only %d examples were found", checked)
	}
}
