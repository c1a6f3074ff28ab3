// Package ingress gives servers in workspaces URLs: it keeps the ingresses and
// their URLs, proxies visitors, and holds the certificates for HTTPS.
package ingress

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
	"paddock/internal/sys/textfile"
)

// config is the user's file of ingresses and DNS providers.
type config struct {
	Version      state.Version       `json:"schemaVersion"`
	DNSProviders map[string]Provider `json:"dnsProviders"`
	Ingresses    map[string]Spec     `json:"ingresses"`
}

// A Spec is an ingress as the user wrote it.
type Spec struct {
	Driver      string   `json:"driver"`
	Description string   `json:"description"`
	Scheme      string   `json:"scheme"`
	Argument    Argument `json:"argument"`
}

// A Provider is an account at a DNS host. Its argument holds the credential.
type Provider struct {
	Driver   string   `json:"driver"`
	Argument Argument `json:"argument"`
}

// An Argument is a driver's settings as JSON text. It may be written as a
// string or in place.
type Argument string

func (a *Argument) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Argument(data)
	return nil
}

// decodeStrictly reads one JSON object. Its errors name keys and positions,
// never values, which may be credentials.
func decodeStrictly[T any](what string, text Argument) (value T, err error) {
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := string(text[:syntax.Offset])
		return value, refusal.New("%s is not valid JSON at line %d, column %d: %w", what, strings.Count(before, "\n")+1, len(before)-strings.LastIndexByte(before, '\n')-1, err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return value, refusal.New("%s must be a JSON object", what)
		}
		return value, refusal.New("%s: %s must be %s", what, wrong.Field, jsonKind(wrong.Type.Kind()))
	}
	switch {
	case err == nil && strings.TrimSpace(string(text[decoder.InputOffset():])) != "":
		return value, refusal.New("%s has text after its JSON object", what)
	case err == nil:
		return value, nil
	case !json.Valid([]byte(text)):
		return value, refusal.New("%s is not valid JSON: it is empty or cut short", what)
	}
	return value, refusal.New("%s: %s", what, strings.Replace(err.Error(), "json: unknown field", "unknown key", 1))
}

func jsonKind(kind reflect.Kind) string {
	switch kind {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a whole number"
	}
}

// ConfigPath is where the ingresses and DNS providers are kept.
func ConfigPath() (string, error) {
	if path := os.Getenv("DIM_EXTERNAL_URL_CONFIG"); path != "" {
		return filepath.Abs(path)
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".config", "dim", "external-urls.json"), err
}

func readConfig(path string) (c config, err error) {
	data, err := textfile.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && len(bytes.TrimSpace(data)) == 0:
		c.Version, err = state.CurrentVersion, nil
	case err == nil:
		c, err = decodeStrictly[config](path, Argument(data))
	}
	if err == nil && c.Version != state.CurrentVersion {
		err = refusal.New("%s: schemaVersion must be %d", path, state.CurrentVersion)
	}
	if c.DNSProviders == nil {
		c.DNSProviders = map[string]Provider{}
	}
	if c.Ingresses == nil {
		c.Ingresses = map[string]Spec{}
	}
	return c, err
}

// write follows a link, since people keep such files with their dotfiles.
func (c config) write(path string) error {
	target, err := state.RealPath(path)
	if err != nil {
		return fmt.Errorf("save %s: %w", path, err)
	}
	return state.WriteJSON(target, c)
}
