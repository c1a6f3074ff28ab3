package trust

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/net/policy"
	"paddock/internal/sys/state"
)

// A HostList is a file of the hosts that a person has allowed beyond a recipe's egress.
type HostList struct {
	Path string
	// Owner says whom they are allowed to, for someone who reads the file.
	Owner string
}

type hostRecord struct {
	Version state.Version    `json:"version"`
	Owner   string           `json:"owner"`
	Hosts   []policy.Pattern `json:"hosts"`
}

// HostsOf returns the list for every task of the project in a folder.
func (s Store) HostsOf(project string) HostList {
	return HostList{Path: filepath.Join(s.Dir, "network", "hosts", nameFor(project)), Owner: project}
}

// Read returns the hosts in the order in which they were added.
func (l HostList) Read() ([]policy.Pattern, error) {
	record, err := state.ReadJSON[hostRecord](l.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return record.Hosts, err
}

// Change stores what change makes of the list, unless that fails.
func (l HostList) Change(change func([]policy.Pattern) ([]policy.Pattern, error)) error {
	dir := filepath.Dir(l.Path)
	if err := os.MkdirAll(dir, state.DirMode); err != nil {
		return err
	}
	lock, err := state.LockDir(dir)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	hosts, err := l.Read()
	if err != nil {
		return err
	}
	if hosts, err = change(hosts); err != nil {
		return err
	}
	return state.WriteJSON(l.Path, hostRecord{Owner: l.Owner, Hosts: hosts})
}

// Add adds the hosts that the list lacks.
func (l HostList) Add(added []policy.Pattern) error {
	return l.Change(func(hosts []policy.Pattern) ([]policy.Pattern, error) {
		for _, host := range added {
			if !slices.Contains(hosts, host) {
				hosts = append(hosts, host)
			}
		}
		return hosts, nil
	})
}
