package box

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/box/trash"
	"paddock/internal/place/worktree"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// List returns what can be restored, oldest first, and changes nothing. An
// entry that has expired stays until the next removal, which names it beforehand.
func (t *Trash) List() ([]trash.Entry, error) {
	entries, err := t.bin.List()
	// A removal or a restore that was cut short can leave an entry with no files.
	return slices.DeleteFunc(entries, func(entry trash.Entry) bool { return !entry.Sealed() && holdsNothing(entry) }), err
}

// Empty deletes every entry, and returns those that are gone.
func (t *Trash) Empty() ([]trash.Entry, error) {
	t.finishRemovals()
	entries, err := t.List()
	if err != nil {
		return nil, err
	}
	worktree.Tidy(t.git, 0)
	return t.Delete(entries)
}

// Delete deletes entries for good, and returns those that are gone.
func (t *Trash) Delete(entries []trash.Entry) ([]trash.Entry, error) {
	deleted, failures := t.bin.Delete(entries)
	return deleted, errors.Join(failures...)
}

// PreviewEviction says, a line for each, which entries will leave the trash when
// the trees go there. The removal that follows evicts no others.
func (t *Trash) PreviewEviction(trees []*Tree, consent Consent) ([]string, error) {
	var incoming []string
	Walk(trees, func(t *Tree) { incoming = append(incoming, trashable(t, consent)...) })
	if consent.Purge || len(incoming) == 0 {
		return nil, nil
	}
	entries, err := t.bin.List()
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	room, err := trash.Cap()
	if err != nil {
		return nil, err
	}
	for _, folder := range incoming {
		room -= filetree.Size(folder)
	}
	now := time.Now()
	due := trash.Due(entries, now, room, t.isProtected)
	for _, entry := range entries {
		t.protected.Store(entry.ID, true)
	}
	var warnings []string
	for _, entry := range due {
		t.protected.Delete(entry.ID)
		warnings = append(warnings, fmt.Sprintf("%s will be deleted from the trash for good, as %s", entry.ID, entry.WhyDue(now)))
	}
	return warnings, nil
}

// Find returns the entries that a name or an ID means, oldest first.
func (t *Trash) Find(handle string) ([]trash.Entry, error) {
	t.finishRemovals()
	entries, err := t.List()
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry trash.Entry) bool { return !entry.Matches(handle) })
	if len(entries) == 0 {
		return nil, t.notFound(handle)
	}
	return entries, nil
}

func (t *Trash) notFound(handle string) error {
	return refusal.NotFound("nothing in the trash is called %q: see %s", handle, t.remedies.ListTrash)
}

// trashable lists the folders of a node that a removal moves to the trash.
func trashable(t *Tree, consent Consent) []string {
	var folders []string
	for _, space := range t.Holds {
		if space != node.Tmp && consent.Takes(space) {
			folders = append(folders, t.Path(space))
		}
	}
	if t.Persistent {
		folders = append(folders, t.Path(driverSpace))
	}
	if ownsFiles(t.Node) && consent.Takes(placeSpace(t.Node)) {
		folders = append(folders, gitDirOf(t.Node))
		if files := placePath(t.Node); !state.Within(files, t.Folder) {
			folders = append(folders, files)
		}
	}
	return folders
}

func (t *Trash) isProtected(entry trash.Entry) bool {
	_, protected := t.protected.Load(entry.ID)
	return protected
}

// evict ends a removal that began at the given time by applying the trash's
// limits. What other commands have added meanwhile is as new as its own entries.
func (t *Trash) evict(began time.Time) error {
	// An engine may go on to serve another command.
	defer t.protected.Clear()
	entries, err := t.bin.List()
	if err != nil {
		return err
	}
	room, err := trash.Cap()
	if err != nil {
		return err
	}
	now := time.Now()
	due := trash.Due(entries, now, room, func(entry trash.Entry) bool {
		return t.isProtected(entry) || (entry.Removed.After(began) && entry.Removed.Before(now))
	})
	return t.evictEntries(due, now)
}

// evictEntries deletes entries that are due, and names those that went.
func (t *Trash) evictEntries(due []trash.Entry, now time.Time) error {
	deleted, failures := t.bin.Delete(due)
	for _, entry := range deleted {
		t.note(fmt.Sprintf("%s is deleted from the trash, as %s", entry.ID, entry.WhyDue(now)))
	}
	// The command's own work is done, and the next one tries again.
	for _, failure := range failures {
		if !errors.Is(failure, trash.ErrBusy) {
			t.note("warning: " + failure.Error())
		}
	}
	worktree.Tidy(t.git, trash.Retention)
	return nil
}
