package targets

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"paddock/internal/sys/state"
	"paddock/internal/sys/textfile"
)

// A ServerList is the servers in config.json. What else is in the file stays as it is.
type ServerList struct{ dir string }

func (l ServerList) path() string { return filepath.Join(l.dir, "config.json") }

type object map[string]json.RawMessage

func (l ServerList) read() (config, entries object, err error) {
	data, err := textfile.Read(l.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	if len(bytes.TrimSpace(data)) > 0 {
		err = json.Unmarshal(data, &config)
	}
	if err == nil && config["servers"] != nil {
		err = json.Unmarshal(config["servers"], &entries)
	}
	var syntax *json.SyntaxError
	if errors.As(err, &syntax) {
		return nil, nil, fmt.Errorf("%s:%d: %w", l.path(), 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	} else if err != nil {
		return nil, nil, fmt.Errorf(`%s must look like {"servers": {"lab": {"host": "lab.example.com"}}}: %w`, l.path(), err)
	}
	return config, entries, nil
}

func (l ServerList) decode(name string, entry json.RawMessage) (s Server, err error) {
	if err = json.Unmarshal(entry, &s); err == nil {
		s.Name = name
		s, err = s.Checked()
	}
	if err != nil {
		err = fmt.Errorf("%s: the server %q: %w", l.path(), name, err)
	}
	return s, err
}

// All lists the servers by name, and what is wrong with the entries that are invalid.
func (l ServerList) All() (all []Server, faults []error, err error) {
	_, entries, err := l.read()
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if s, fault := l.decode(name, entries[name]); fault != nil {
			faults = append(faults, fault)
		} else {
			all = append(all, s)
		}
	}
	return all, faults, err
}

func (l ServerList) names() []string {
	_, entries, _ := l.read()
	return slices.Sorted(maps.Keys(entries))
}

// Find returns a server, if the list has that name.
func (l ServerList) Find(name string) (s Server, found bool, err error) {
	_, entries, err := l.read()
	if entries[name] == nil {
		return s, false, err
	}
	s, err = l.decode(name, entries[name])
	return s, true, err
}

// Add records a checked server, in place of any of that name.
func (l ServerList) Add(s Server) error {
	name := s.Name
	s.Name = ""
	return l.change(func(entries object) (err error) {
		entries[name], err = json.Marshal(s)
		return err
	})
}

func (l ServerList) Remove(name string) error {
	return l.change(func(entries object) error {
		if entries[name] == nil && slices.Contains(builtInNames(), name) {
			return fmt.Errorf("%q is a built-in target, and cannot be removed", name)
		} else if entries[name] == nil {
			return fmt.Errorf("no server is named %q: see dabs servers ls", name)
		}
		delete(entries, name)
		return nil
	})
}

func (l ServerList) change(edit func(entries object) error) error {
	lock, err := state.LockFile(l.path() + ".lock")
	if err != nil {
		return err
	}
	defer lock.Unlock()
	oldConfig, oldEntries, err := l.read()
	if err != nil {
		return err
	}
	config, entries := object{"version": json.RawMessage("1")}, object{}
	maps.Copy(config, oldConfig)
	maps.Copy(entries, oldEntries)
	if err := edit(entries); err != nil {
		return err
	}
	if config["servers"], err = json.Marshal(entries); err != nil {
		return err
	}
	text, err := json.MarshalIndent(config, "", "  ")
	if err != nil {
		return err
	}
	// The file may be a link into the user's dotfiles.
	path, err := state.RealPath(l.path())
	if err != nil {
		return err
	}
	return state.WriteFile(path, append(text, '\n'))
}
