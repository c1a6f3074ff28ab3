package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"paddock/internal/driver"
	"paddock/internal/mirror"
	"paddock/internal/state"
)

// Fetch brings what a box has written into the folders that it mounts.
func (d *Driver) Fetch(ctx context.Context, ref driver.Ref) error { return d.catchUp(ctx, ref, false) }

func (d *Driver) catchUp(ctx context.Context, ref driver.Ref, alsoSend bool) error {
	r, err := state.ReadJSON[record](recordPath(ref))
	if errors.Is(err, fs.ErrNotExist) || (err == nil && !r.Booted) {
		return nil
	} else if err != nil {
		return err
	}
	return unlessGone(d.exchange(ctx, ref, r.Mounts, alsoSend))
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
	// Read-only mounts first: they hold the objects that a moved branch needs.
	for _, readOnly := range []bool{true, false} {
		var group sync.WaitGroup
		for i, m := range mounts {
			if m.Tree.Root = string(m.Source); !m.IsFile && m.Tree.ReadOnly == readOnly && (alsoSend || !readOnly) {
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

// loadListing gives an empty listing for a damaged one. Nothing is deleted on
// the strength of that, and files that differ are both kept.
func loadListing(path string) mirror.Listing {
	entries, _ := state.ReadJSON[[]mirror.Entry](path)
	return mirror.ListingOf(entries)
}

// listAndRemember lists a tree with the help of the last listing, kept at path.
func listAndRemember(tree mirror.Tree, path string) (mirror.Listing, error) {
	earlier := loadListing(path)
	listing, err := tree.List(earlier)
	if err == nil && !maps.Equal(listing, earlier) {
		err = state.WriteJSONUnsynced(path, listing.Entries())
	}
	return listing, err
}

func (p *pair) exchange(ctx context.Context, alsoSend bool) (err error) {
	p.agreed = loadListing(p.path("agreed"))
	there := maps.Clone(p.agreed)
	before := maps.Clone(p.agreed)
	defer func() {
		if !maps.Equal(before, p.agreed) {
			err = errors.Join(err, state.WriteJSONUnsynced(p.path("agreed"), p.agreed.Entries()))
		}
	}()
	exact := false
	if !p.Tree.ReadOnly {
		if there, exact, err = p.listThere(ctx, p.agreed.Digest()); err != nil || (!exact && !alsoSend) {
			return err
		}
	}
	here, err := listAndRemember(p.Tree, p.path("here"))
	if err != nil {
		return err
	}
	plan := mirror.Compare(p.agreed, here, there)
	if len(plan.Fetch) > 0 {
		if err := p.fetch(ctx, plan.Fetch); err != nil {
			return err
		} else if here, err = listAndRemember(p.Tree, p.path("here")); err != nil {
			return err
		}
		plan = mirror.Compare(p.agreed, here, there)
	}
	if alsoSend && len(plan.Send) > 0 {
		// Replacing a file takes the far end's own word on it.
		if !exact && slices.ContainsFunc(plan.Send, func(c mirror.Change) bool { return c.Old.Kind != "" }) {
			if there, _, err = p.listThere(ctx, ""); err != nil {
				return err
			}
			for i, c := range plan.Send {
				if now := there[c.New.Path]; p.Tree.ReadOnly || now.Content == c.Old.Content {
					plan.Send[i].Old = now
				}
			}
		}
		err = p.send(ctx, plan.Send)
	}
	if err == nil && len(plan.Stuck) > 0 && !p.Tree.ReadOnly {
		err = fmt.Errorf("cannot copy between %s and the box: %s", p.Source, strings.Join(plan.Stuck[:min(len(plan.Stuck), 5)], ", "))
	}
	return err
}

// listThere spares the listing of a tree that still has the given digest.
func (p *pair) listThere(ctx context.Context, digest string) (there mirror.Listing, exact bool, err error) {
	answer, err := p.driver.ask(ctx, p.ref, request{Op: opList, Mount: p.index, Tree: p.Tree, Digest: digest})
	if answer.Same {
		return maps.Clone(p.agreed), false, err
	}
	return mirror.ListingOf(answer.Entries), true, err
}

func (p *pair) fetch(ctx context.Context, changes []mirror.Change) error {
	store := mirror.Store{Dir: p.path("incoming")}
	if missing := store.Missing(changes); len(missing) > 0 {
		c, err := p.driver.begin(ctx, p.ref, request{Op: opGet, Mount: p.index, Tree: p.Tree, Files: missing})
		if err != nil {
			return err
		}
		_ = c.Close()
		r, w := io.Pipe()
		stored := make(chan error, 1)
		go func() {
			err := store.Receive(r)
			_, _ = io.Copy(io.Discard, r)
			stored <- err
		}()
		_, err = c.reply(w, nil)
		_ = w.Close()
		if err = cmp.Or(err, <-stored); err != nil {
			return err
		}
	}
	made, err := p.Tree.Apply(changes, store)
	p.agreed.Settle(changes, made)
	for i, c := range changes {
		// In a Git directory, a branch that is kept aside shows as one.
		if c.From != "" && made[i] && !strings.HasSuffix(p.Target, ".git") && !strings.HasSuffix(p.Target, "/dot-git") {
			p.driver.Note(fmt.Sprintf("%s changed both here and in the box: the box's is kept as %s", c.From, c.New.Path))
		}
	}
	return errors.Join(err, os.RemoveAll(store.Dir))
}

func (p *pair) send(ctx context.Context, changes []mirror.Change) error {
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
	answer, err := c.finish(func(w io.Writer) error { return p.Tree.Send(w, missing.Entries) })
	p.agreed.Settle(changes, answer.Made)
	return err
}
