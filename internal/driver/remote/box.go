package remote

import (
	"context"
	"errors"
	"io"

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
	err := b.driver.syncMounts(context.Background(), b.ref, alsoSend)
	if err != nil && !errors.As(err, new(*driver.UnreachableError)) {
		b.driver.Note("warning: " + err.Error())
		return nil
	}
	return err
}

// Archive implements driver.Box.
func (b box) Archive(path string, tar io.Writer) error {
	c, err := b.driver.begin(context.Background(), b.ref, request{Op: opArchive, Name: mirror.Text(path)})
	if err != nil {
		return err
	}
	_ = c.Close()
	_, err = c.reply(tar, nil)
	return err
}

// Extract implements driver.Box.
func (b box) Extract(path string, tar io.Reader) error {
	c, err := b.driver.begin(context.Background(), b.ref, request{Op: opExtract, Name: mirror.Text(path)})
	if err != nil {
		return err
	}
	_, err = c.finish(func(w io.Writer) error {
		_, err := io.Copy(w, tar)
		return err
	})
	return err
}

// Usage implements driver.Metered.
func (b box) Usage() (cgroup.Usage, error) {
	if r, err := state.ReadJSON[record](recordPath(b.ref)); err != nil || !r.Limited {
		return cgroup.Usage{}, err // each command asks, and asking takes a round trip
	}
	answer, err := b.ask(request{Op: opUsage})
	return answer.Usage, err
}
