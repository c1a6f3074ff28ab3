package workspace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/driver/targets"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
	"paddock/internal/sys/textfile"
)

// A Config is dim's config.json. It keeps the keys that are not ours as they are.
type Config map[string]json.RawMessage

// ReadConfig returns the user's, and its path. The file need not exist.
func ReadConfig() (string, Config, error) {
	path := os.Getenv("DIM_CONFIG_PATH")
	if path == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return "", nil, err
		}
		path = filepath.Join(dir, "dim", "config.json")
	}
	var c Config
	text, err := textfile.Read(path)
	if err == nil {
		if err = json.Unmarshal(text, &c); err != nil {
			err = fmt.Errorf("%w %s: %w", state.ErrDamaged, path, err)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || err == nil && c == nil {
		return path, Config{"schemaVersion": json.RawMessage("1")}, nil
	}
	return path, c, err
}

const backendKey = "workspaceBackend"

// Backends lists what a workspace can run on, the default first.
func Backends() []string { return targets.Backends() }

// CheckBackend refuses a name that is not among Backends.
func CheckBackend(name string) error {
	if !slices.Contains(Backends(), name) {
		return refusal.New("unknown backend %q: choose one of %s", name, strings.Join(Backends(), ", "))
	}
	return nil
}

// ConfiguredBackend is the one that new workspaces get.
func ConfiguredBackend() (name string, err error) {
	path, c, err := ReadConfig()
	if err != nil {
		return "", err
	}
	if written := c[backendKey]; written != nil && json.Unmarshal(written, &name) != nil {
		name = string(written)
	}
	name = cmp.Or(name, Backends()[0])
	if err := CheckBackend(name); err != nil {
		return "", refusal.New("%s: %s: %w", path, backendKey, err)
	}
	return name, nil
}

// ConfigureBackend records it.
func ConfigureBackend(name string) error {
	path, c, err := ReadConfig()
	if err != nil {
		return err
	}
	c[backendKey], _ = json.Marshal(name)
	return state.WriteJSON(path, c)
}
