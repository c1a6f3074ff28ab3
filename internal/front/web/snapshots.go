package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"paddock/internal/sys/refusal"
)

// mostSnapshots leaves room for a few tabs, and for attempts side by side.
const mostSnapshots = 16

// A snapshot is a Change that is held open, so that a person reads one version
// to its end while an agent goes on writing.
type snapshot struct {
	*Change
	version string
	// readers keeps it open while a request reads it.
	readers sync.RWMutex

	mu    sync.Mutex
	views map[string]*view
}

func (c *Change) close() {
	if c.Close != nil {
		c.Close()
	}
}

func (s *snapshot) closeWhenUnread() {
	s.readers.Lock()
	defer s.readers.Unlock()
	s.close()
}

// snapshots are those that were used last, the oldest first.
type snapshots struct {
	mu      sync.Mutex
	held    []*snapshot
	closing sync.WaitGroup
}

// add holds a change open. The caller must release the snapshot.
func (all *snapshots) add(c *Change) *snapshot {
	s := &snapshot{Change: c, version: c.Set.Version(), views: map[string]*view{}}
	s.readers.RLock()
	all.mu.Lock()
	defer all.mu.Unlock()
	if i := all.index(c.ID, s.version); i >= 0 {
		all.drop(i)
	}
	if len(all.held) == mostSnapshots {
		all.drop(0)
	}
	all.held = append(all.held, s)
	return s
}

// find returns a snapshot that the caller must release, or nil.
func (all *snapshots) find(id, version string) *snapshot {
	all.mu.Lock()
	defer all.mu.Unlock()
	i := all.index(id, version)
	if i < 0 {
		return nil
	}
	s := all.held[i]
	s.readers.RLock()
	all.held = append(slices.Delete(all.held, i, i+1), s)
	return s
}

func (s *snapshot) release() { s.readers.RUnlock() }

func (all *snapshots) index(id, version string) int {
	return slices.IndexFunc(all.held, func(s *snapshot) bool { return s.ID == id && s.version == version })
}

func (all *snapshots) drop(i int) {
	all.closing.Go(all.held[i].closeWhenUnread)
	all.held = slices.Delete(all.held, i, i+1)
}

func (all *snapshots) closeAll() {
	all.mu.Lock()
	for len(all.held) > 0 {
		all.drop(0)
	}
	all.mu.Unlock()
	all.closing.Wait()
}

// snapshotOf returns one version of a change, which the caller must release. One that
// is no longer held is opened again, if the change still has that version.
func (p *Page) snapshotOf(ctx context.Context, id, version string) (*snapshot, error) {
	if s := p.snapshots.find(id, version); s != nil {
		return s, nil
	}
	c, err := p.source.Open(ctx, id)
	if err != nil {
		return nil, err
	}
	if c.Set.Version() != version {
		c.close()
		return nil, &refusal.Error{Status: http.StatusConflict, Err: fmt.Errorf("this version is no longer held: show the new one, %s", c.Label)}
	}
	return p.snapshots.add(c), nil
}
