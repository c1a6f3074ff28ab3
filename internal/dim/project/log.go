package project

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/state"
)

// maxDetail keeps a pusher's text from flooding the log.
const maxDetail = 1000

// An Event is one entry of a project's log.
type Event struct {
	Version state.Version `json:"schemaVersion"`
	Time    time.Time     `json:"time"`
	Kind    string        `json:"event"`
	Actor   string        `json:"actor"` // the host, if left empty
	Repo    string        `json:"repository,omitempty"`
	Review  int           `json:"review,omitempty"`
	Ref     string        `json:"ref,omitempty"`
	Old     string        `json:"old,omitempty"`
	Commit  string        `json:"commit,omitempty"`
	Detail  string        `json:"detail,omitempty"`
}

func (s *Store) logPath(name string) string { return filepath.Join(s.DataDir(name), "log.jsonl") }

// Log appends to a project's log, and returns once that is on disk.
func (s *Store) Log(name string, events ...Event) error {
	s.logMu.Lock()
	defer s.logMu.Unlock()
	var lines bytes.Buffer
	for _, event := range events {
		event.Time, event.Actor = time.Now().UTC(), cmp.Or(event.Actor, forge.Actor{}.String())
		event.Detail = event.Detail[:min(len(event.Detail), maxDetail)]
		if err := json.NewEncoder(&lines).Encode(event); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(s.DataDir(name), state.DirMode); err != nil {
		return err
	}
	file, err := os.OpenFile(s.logPath(name), os.O_RDWR|os.O_APPEND|os.O_CREATE, state.FileMode)
	if err != nil {
		return err
	}
	// A line that a crash cut short must not swallow the next one.
	last := []byte{'\n'}
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		_, _ = file.ReadAt(last, info.Size()-1)
	}
	if last[0] != '\n' {
		_, _ = file.WriteString("\n")
	}
	if _, err = file.Write(lines.Bytes()); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Events returns a project's log, oldest first.
func (s *Store) Events(name string) ([]Event, error) {
	if _, err := s.Get(name); err != nil {
		return nil, err
	}
	s.logMu.Lock()
	data, err := os.ReadFile(s.logPath(name))
	s.logMu.Unlock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var events []Event
	for line := range bytes.Lines(data) {
		var event Event
		if err := json.Unmarshal(line, &event); errors.Is(err, state.ErrNewer) {
			return nil, fmt.Errorf("%s %w", s.logPath(name), err)
		} else if err != nil {
			event = Event{Kind: "damaged", Detail: string(line)}
		}
		events = append(events, event)
	}
	return events, err
}
