// Package faketarget is a driver.Target whose boxes are only entries in a map,
// for tests of the layers above the drivers.
package faketarget

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"paddock/internal/driver"
	"paddock/internal/guest/process"
	"paddock/internal/guest/session"
	"paddock/internal/sys/cgroup"
)

// A Target is also the box.Registry that has only itself. The zero value is ready.
type Target struct {
	driver.Images // OpenImage alone is implemented
	// BootError makes each Boot fail, after it has made the box's folder.
	BootError error
	// Specs are those of every Boot so far.
	Specs []driver.Spec
	// Commands are those that any box was asked to run. One in the foreground ends at
	// once, with status 0. For a detached one, see Session.
	Commands []driver.Command

	mu      sync.Mutex
	running map[string]*Box // by instance
}

// ForNewBox implements box.Registry.
func (t *Target) ForNewBox(string) (driver.Target, error) { return t, nil }

// ForBox implements box.Registry.
func (t *Target) ForBox(string, driver.Ref) driver.Target { return t }

// Name implements driver.Target.
func (*Target) Name() string { return "local" }

// Traits implements driver.Target.
func (*Target) Traits() driver.Traits { return driver.Traits{} }

// Check implements driver.Target.
func (*Target) Check(context.Context, driver.Needs) error { return nil }

// Enforceable implements driver.Target.
func (*Target) Enforceable(_ context.Context, _, wanted cgroup.Limits) (cgroup.Limits, error) {
	return wanted, nil
}

// OpenImage implements driver.Target.
func (*Target) OpenImage(context.Context, driver.ImageRequest) (driver.BootImage, error) {
	return driver.BootImage{Name: "fake", Root: driver.Image{Host: true}}, nil
}

// ChangesDir implements driver.Layered.
func (*Target) ChangesDir(ref driver.Ref) string { return filepath.Join(ref.Dir, "changes") }

// Boot implements driver.Target.
func (t *Target) Boot(_ context.Context, spec driver.Spec) (driver.Booted, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Specs = append(t.Specs, spec)
	if err := os.MkdirAll(t.ChangesDir(spec.Ref), 0o700); err != nil {
		return nil, err
	}
	if t.BootError != nil {
		return nil, t.BootError
	}
	if t.running == nil {
		t.running = map[string]*Box{}
	}
	t.running[spec.Instance] = &Box{target: t, ref: spec.Ref, sessions: map[string]*Session{}}
	return t.running[spec.Instance], nil
}

// Running counts the boxes that run.
func (t *Target) Running() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.running)
}

// Session returns a detached command of a running box, or nil.
func (t *Target) Session(instance, name string) *Session {
	t.mu.Lock()
	defer t.mu.Unlock()
	if box := t.running[instance]; box != nil {
		return box.sessions[name]
	}
	return nil
}

// Open implements driver.Target.
func (t *Target) Open(ref driver.Ref) (driver.Box, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if box := t.running[ref.Instance]; box != nil {
		return box, nil
	}
	return nil, driver.ErrGone
}

// Alive implements driver.Target.
func (t *Target) Alive(ref driver.Ref) (bool, error) {
	_, err := t.Open(ref)
	return err == nil, nil
}

// Process implements driver.Target.
func (*Target) Process(ref driver.Ref, name string) driver.Process { return ref.Detached(name) }

// Stop implements driver.Target.
func (t *Target) Stop(ref driver.Ref) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if box := t.running[ref.Instance]; box != nil {
		for _, s := range box.sessions {
			s.end(session.End{Status: process.Killed, Lost: true})
		}
	}
	delete(t.running, ref.Instance)
	return nil
}

// Remove implements driver.Target.
func (t *Target) Remove(ref driver.Ref) error {
	_ = t.Stop(ref)
	return os.RemoveAll(ref.Dir)
}

// A Box that is neither detached nor closed is like one whose boot was killed a moment ago.
type Box struct {
	driver.Box // it copies no files
	target     *Target
	ref        driver.Ref
	detached   bool
	sessions   map[string]*Session
}

// Start implements driver.Box.
func (b *Box) Start(command driver.Command, _ driver.Streams) (driver.Process, error) {
	b.target.mu.Lock()
	defer b.target.mu.Unlock()
	b.target.Commands = append(b.target.Commands, command)
	if command.Name != "" {
		s, err := StartSession(b.ref, command)
		if err != nil {
			return nil, err
		}
		b.sessions[command.Name] = s
		return s.Process, nil
	}
	done := ended{process.NewForeground()}
	done.End(0, nil)
	return done, nil
}

// Detach implements driver.Booted.
func (b *Box) Detach() error {
	b.detached = true
	return nil
}

// IsDetached implements driver.Lingering.
func (b *Box) IsDetached() bool { return b.detached }

// Close implements driver.Booted.
func (b *Box) Close() {
	if !b.detached {
		_ = b.target.Stop(b.ref)
	}
}

type ended struct{ *process.Foreground }

func (ended) Signal(syscall.Signal) error { return driver.ErrEnded }
func (ended) Resize(driver.Size) error    { return driver.ErrEnded }
