package remote

import (
	"context"
	"errors"
	"io"
	"sync"

	"paddock/internal/driver"
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/state"
)

// A box is a running box, seen from here.
type box struct {
	driver *Driver
	ref    driver.Ref
}

func (b box) ask(r request) (reply, error) { return b.driver.ask(context.Background(), b.ref, r) }

// syncMounts lets a command run even if some file cannot be copied: it may be the
// one that mends that.
func (b box) syncMounts(alsoSend bool) error {
	err := unlessGone(b.driver.syncMounts(context.Background(), b.ref, alsoSend))
	if err != nil && !errors.As(err, new(*driver.UnreachableError)) {
		b.driver.Note("warning: " + err.Error())
		return nil
	}
	return err
}

func (b box) Archive(path string, tar io.Writer) error {
	_, err := b.driver.transfer(context.Background(), b.ref, request{Op: opArchive, Name: mirror.Text(path)}, nil, tar)
	return err
}

func (b box) Extract(path string, tar io.Reader) error {
	send := func(w io.Writer) error {
		_, err := io.Copy(w, tar)
		return err
	}
	_, err := b.driver.transfer(context.Background(), b.ref, request{Op: opExtract, Name: mirror.Text(path)}, send, nil)
	return err
}

func (b box) Usage() (cgroup.Usage, error) {
	if r, err := state.ReadJSON[record](recordPath(b.ref)); err != nil || !r.Limited {
		return cgroup.Usage{}, err // each command asks, and asking takes a round trip
	}
	answer, err := b.ask(request{Op: opUsage})
	return answer.Usage, err
}

// booted is a box that ends with our connection, until it is detached.
type booted struct {
	box
	ended sync.Once // used up by Detach or Close, whichever is first
}

func (b *booted) Detach() error {
	_, err := b.ask(request{Op: opDetach})
	if err == nil {
		b.ended.Do(func() {})
	}
	return err
}

func (b *booted) Close() {
	b.ended.Do(func() {
		if isKnown(b.ref) {
			closePorts(b.ref)
			_, _ = b.ask(request{Op: opStop})
		}
	})
}
