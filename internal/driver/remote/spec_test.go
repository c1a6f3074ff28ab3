package remote

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"paddock/internal/driver"
	"paddock/internal/net/policy"
)

// staysHere has the fields of a driver.Spec that an agent does not get as they are, with the reason.
var staysHere = map[string]string{
	"Ref":                "each side has its own folders",
	"AuthorityCache":     "each side has its own folders",
	"Image.HostCache":    "each side has its own folders",
	"Image.HostPath":     "the server's PATH counts",
	"Image.Warm":         "they lie on the server, and go by their keys",
	"Image.Name":         "only a cluster takes one, in the Pod",
	"Image.Exact":        "builds run here",
	"Image.Layers":       "they are sent, and lie elsewhere there",
	"Mounts":             "they are mirrored, and lie elsewhere there",
	"UsersFolders":       "it follows from Persistent",
	"ToolFolders":        "no tools are shown on a server",
	"Ports":              "they are carried from here",
	"Companion":          "it runs here",
	"Sockets":            "Check refuses them",
	"Containers":         "Check refuses them",
	"Publish":            "Check refuses it",
	"Nested":             "Check refuses it",
	"Network.HostPorts":  "Check refuses them",
	"Network.Aliases":    "they name host ports",
	"Network.Authority":  "the server's driver makes one",
	"Network.LedgerFile": "it is a path here",
	"Network.IPv6":       "it is a fact about a machine",
	"Network.Proxy":      "it is a fact about a machine",
}

// fill gives every exported field a value other than its zero. It returns the paths of the
// fields, where it goes into structs but not into lists.
func fill(t *testing.T, value reflect.Value, path []string, skip map[string]string) (paths [][]string) {
	if _, isSkipped := skip[join(path)]; isSkipped {
		return nil
	}
	if pattern, isPattern := value.Addr().Interface().(*policy.Pattern); isPattern {
		if err := pattern.UnmarshalText([]byte("example.test")); err != nil {
			t.Fatal(err)
		}
		return [][]string{path}
	}
	switch value.Kind() {
	case reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() {
				paths = append(paths, fill(t, inner, append(slices.Clone(path), field.Name), skip)...)
			}
		}
		return paths
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(t, value.Elem(), path, nil)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(t, value.Index(0), path, nil)
	case reflect.String:
		value.SetString(join(path))
	case reflect.Bool:
		value.SetBool(true)
	default:
		if !reflect.TypeFor[int]().ConvertibleTo(value.Type()) {
			t.Fatalf("%s is a %s, which this test cannot fill", join(path), value.Type())
		}
		value.Set(reflect.ValueOf(7).Convert(value.Type()))
	}
	return [][]string{path}
}

func join(path []string) string { return strings.Join(path, ".") }

func expectCarried[T any](t *testing.T, skip map[string]string, carry func(T) T) {
	var given T
	paths := fill(t, reflect.ValueOf(&given).Elem(), nil, skip)
	arrived := carry(given)
	for _, path := range paths {
		want, got := reflect.ValueOf(given), reflect.ValueOf(arrived)
		for _, name := range path {
			want, got = want.FieldByName(name), got.FieldByName(name)
		}
		if !reflect.DeepEqual(got.Interface(), want.Interface()) {
			t.Errorf("%T.%s arrives as %v, not %v: carry it, or refuse it in Check and add it to staysHere", given, join(path), got, want)
		}
	}
}

func overTheWire(t *testing.T, sent request) (received request) {
	data, err := json.Marshal(sent)
	if err == nil {
		err = json.Unmarshal(data, &received)
	}
	if err != nil {
		t.Fatal(err)
	}
	return received
}

func TestEveryFieldOfASpecIsCarried(t *testing.T) {
	expectCarried(t, staysHere, func(spec driver.Spec) driver.Spec {
		return (&Agent{}).specOf("box", overTheWire(t, request{Spec: specToSend(spec, nil)}).Spec)
	})
}

func TestEveryFieldOfACommandIsCarried(t *testing.T) {
	expectCarried(t, nil, func(command driver.Command) driver.Command {
		return overTheWire(t, request{Command: command.Encode()}).Command.Decode()
	})
}
