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

// ListTrash returns what can be restored, oldest first, and changes nothing. An
// entry that has expired stays until the next removal, which names it beforehand.
func (e *Engine) ListTrash() ([]trash.Entry, error) {
	entries, err := e.Bin().List()
	// A removal or a restore that was cut short can leave an entry with no files.
	return slices.DeleteFunc(entries, func(entry trash.Entry) bool { return !entry.Sealed() && holdsNothing(entry) }), err
}

// EmptyTrash deletes every entry, and returns those that are gone.
func (e *Engine) EmptyTrash() ([]trash.Entry, error) {
	e.finishRemovals()
	entries, err := e.ListTrash()
	if err != nil {
		return nil, err
	}
	worktree.Tidy(e.checkouts(), 0)
	return e.DeleteFromTrash(entries)
}

// DeleteFromTrash deletes entries for good, and returns those that are gone.
func (e *Engine) DeleteFromTrash(entries []trash.Entry) ([]trash.Entry, error) {
	deleted, failures := e.Bin().Delete(entries)
	return deleted, errors.Join(failures...)
}

// PreviewEviction says, a line for each, which entries will leave the trash when
// the trees go there. The removal that follows evicts no others.
func (e *Engine) PreviewEviction(trees []*Tree, consent Consent) ([]string, error) {
	var incoming []string
	Walk(trees, func(t *Tree) { incoming = append(incoming, trashable(t, consent)...) })
	if consent.Purge || len(incoming) == 0 {
		return nil, nil
	}
	entries, err := e.Bin().List()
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
	due := trash.Due(entries, now, room, e.isProtected)
	for _, entry := range entries {
		e.protected.Store(entry.ID, true)
	}
	var warnings []string
	for _, entry := range due {
		e.protected.Delete(entry.ID)
		warnings = append(warnings, fmt.Sprintf("%s will be deleted from the trash for good, as %s", entry.ID, entry.WhyDue(now)))
	}
	return warnings, nil
}

// FindInTrash returns the entries that a name or an ID means, oldest first.
func (e *Engine) FindInTrash(handle string) ([]trash.Entry, error) {
	e.finishRemovals()
	entries, err := e.ListTrash()
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry trash.Entry) bool { return !entry.Matches(handle) })
	if len(entries) == 0 {
		return nil, e.notInTrash(handle)
	}
	return entries, nil
}

func (e *Engine) notInTrash(handle string) error {
	return refusal.NotFound("nothing in the trash is called %q: see %s", handle, e.remedies.ListTrash)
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

func (e *Engine) isProtected(entry trash.Entry) bool {
	_, protected := e.protected.Load(entry.ID)
	return protected
}

// evictTrash ends a removal that began at the given time by applying the trash's
// limits. What other commands have added meanwhile is as new as its own entries.
func (e *Engine) evictTrash(began time.Time) error {
	// An engine may go on to serve another command.
	defer e.protected.Clear()
	entries, err := e.Bin().List()
	if err != nil {
		return err
	}
	room, err := trash.Cap()
	if err != nil {
		return err
	}
	now := time.Now()
	due := trash.Due(entries, now, room, func(entry trash.Entry) bool {
		return e.isProtected(entry) || (entry.Removed.After(began) && entry.Removed.Before(now))
	})
	return e.evictEntries(due, now)
}

// evictEntries deletes entries that are due, and names those that went.
func (e *Engine) evictEntries(due []trash.Entry, now time.Time) error {
	deleted, failures := e.Bin().Delete(due)
	for _, entry := range deleted {
		e.Note(fmt.Sprintf("%s is deleted from the trash, as %s", entry.ID, entry.WhyDue(now)))
	}
	// The command's own work is done, and the next one tries again.
	for _, failure := range failures {
		if !errors.Is(failure, trash.ErrBusy) {
			e.Note("warning: " + failure.Error())
		}
	}
	worktree.Tidy(e.checkouts(), trash.Retention)
	return nil
}
