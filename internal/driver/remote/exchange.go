package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"paddock/internal/driver"
	"paddock/internal/driver/remote/mirror"
	"paddock/internal/sys/state"
)

// bootedMounts returns none for a box that never booted, and so can have no work.
func bootedMounts(ref driver.Ref) ([]mount, error) {
	r, err := state.ReadJSON[record](recordPath(ref))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || !r.Booted {
		return nil, err
	}
	return r.Mounts, nil
}

func (d *Driver) Fetch(ctx context.Context, ref driver.Ref) error {
	return d.syncMounts(ctx, ref, false)
}

func (d *Driver) Send(ctx context.Context, ref driver.Ref) error {
	return d.syncMounts(ctx, ref, true)
}

// syncMounts fetches what a box has written, and with alsoSend sends our changes too.
func (d *Driver) syncMounts(ctx context.Context, ref driver.Ref, alsoSend bool) error {
	mounts, err := bootedMounts(ref)
	if err != nil {
		return err
	}
	return d.exchange(ctx, ref, mounts, alsoSend)
}

func (d *Driver) HasUnfetched(ctx context.Context, ref driver.Ref) (bool, error) {
	mounts, err := bootedMounts(ref)
	if err != nil {
		return false, err
	}
	for i, m := range mounts {
		if m.IsFile || m.Tree.ReadOnly {
			continue
		}
		p := pair{driver: d, ref: ref, index: i, mount: m}
		there, err := p.listThere(ctx, mirror.Load(p.path("agreed")).Digest())
		if err != nil || there != nil {
			return there != nil, err
		}
	}
	return false, nil
}

func (d *Driver) exchange(ctx context.Context, ref driver.Ref, mounts []mount, alsoSend bool) error {
	if len(mounts) == 0 {
		return nil
	}
	lock, err := state.LockDir(ref.Dir)
	if err != nil {
		return nil // removed meanwhile
	}
	defer lock.Unlock()
	failures := make([]error, len(mounts))
	// Read-only mounts go first, as files in the others may refer to theirs.
	for _, readOnly := range []bool{true, false} {
		var group sync.WaitGroup
		for i, m := range mounts {
			m.Tree.Root = string(m.Source)
			if !m.IsFile && m.Tree.ReadOnly == readOnly && (alsoSend || !readOnly) {
				group.Go(func() { failures[i] = (&pair{driver: d, ref: ref, index: i, mount: m}).exchange(ctx, alsoSend) })
			}
		}
		group.Wait()
	}
	return cmp.Or(failures...)
}

// A pair is a mount and its copy at the far end.
type pair struct {
	driver *Driver
	ref    driver.Ref
	index  int
	mount
	agreed mirror.Listing
}

func (p *pair) path(what string) string {
	return filepath.Join(p.ref.Dir, fmt.Sprintf("mount-%d.%s", p.index, what))
}

// exchange fetches the far end's changes, and with alsoSend sends ours. It first
// lists the side whose changes are wanted. Usually that has none, and the other
// side need not be listed.
func (p *pair) exchange(ctx context.Context, alsoSend bool) (err error) {
	p.agreed = mirror.Load(p.path("agreed"))
	var here, there mirror.Listing
	if alsoSend {
		if here, err = p.Tree.Relist(p.path("here")); err != nil || here.IsLike(p.agreed) {
			return err
		}
		there, err = p.listThere(ctx, "")
	} else if there, err = p.listThere(ctx, p.agreed.Digest()); err == nil && there != nil {
		here, err = p.Tree.Relist(p.path("here"))
	}
	if err != nil || there == nil {
		return err
	}
	err = p.reconcile(ctx, here, there, alsoSend)
	// Also after a failure, as some changes may have been made.
	saveErr := p.agreed.Save(p.path("agreed"))
	return errors.Join(err, saveErr)
}

func (p *pair) reconcile(ctx context.Context, here, there mirror.Listing, alsoSend bool) (err error) {
	if p.Tree.ReadOnly {
		return p.send(ctx, mirror.Overwrite(p.agreed, here, there))
	}
	diff := mirror.Compare(p.agreed, here, there)
	if len(diff.Fetch) > 0 {
		if err := p.fetch(ctx, diff.Fetch); err != nil {
			return err
		}
		if here, err = p.Tree.Relist(p.path("here")); err != nil {
			return err
		}
		diff = mirror.Compare(p.agreed, here, there)
	}
	if alsoSend {
		err = p.send(ctx, diff.Send)
	}
	if err == nil && len(diff.Stuck) > 0 {
		err = fmt.Errorf("cannot copy between %s and the box: %s; rename or mend that on either side", p.Source, strings.Join(diff.Stuck[:min(len(diff.Stuck), 5)], ", "))
	}
	return err
}

// listThere gives nil for a tree that still has the given digest.
func (p *pair) listThere(ctx context.Context, digest string) (mirror.Listing, error) {
	answer, err := p.driver.ask(ctx, p.ref, request{Op: opList, Mount: p.index, Tree: p.Tree, Digest: digest})
	if err != nil || answer.Same {
		return nil, err
	}
	return mirror.ListingOf(answer.Entries), nil
}

func (p *pair) fetch(ctx context.Context, changes []mirror.Change) error {
	store := mirror.Store{Dir: p.path("incoming")}
	if missing := store.Missing(changes); len(missing) > 0 {
		r, w := io.Pipe()
		stored := make(chan error, 1)
		go func() {
			err := store.Receive(r)
			_, _ = io.Copy(io.Discard, r)
			stored <- err
		}()
		_, err := p.driver.transfer(ctx, p.ref, request{Op: opGet, Mount: p.index, Tree: p.Tree, Files: missing}, nil, w)
		_ = w.Close()
		storeErr := <-stored
		if err != nil || storeErr != nil {
			return cmp.Or(err, storeErr)
		}
	}
	made, err := p.Tree.Apply(changes, store)
	p.agreed.Record(changes, made)
	for i, c := range changes {
		if c.From != "" && made[i] && !p.Internal {
			p.driver.Note(fmt.Sprintf("%s changed both here and in the box: the box's is kept as %s", c.From, c.New.Path))
		}
	}
	return errors.Join(err, os.RemoveAll(store.Dir))
}

func (p *pair) send(ctx context.Context, changes []mirror.Change) error {
	if len(changes) == 0 {
		return nil
	}
	c, err := p.driver.begin(ctx, p.ref, request{Op: opPut, Mount: p.index, Tree: p.Tree, Changes: changes})
	if err != nil {
		return err
	}
	missing, err := c.reply(nil, nil)
	if err != nil {
		return err
	}
	var size int64
	for _, file := range missing.Entries {
		size += file.Size
	}
	if size > 16<<20 {
		p.driver.Note(fmt.Sprintf("sending %d MiB of %s to %s", size>>20, p.Source, p.driver.Server))
	}
	answer, err := c.finish(func(w io.Writer) error { return p.Tree.Send(w, missing.Entries) }, nil)
	p.agreed.Record(changes, answer.Made)
	return err
}
