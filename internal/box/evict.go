package box

import (
	"errors"
	"fmt"
	"time"

	"paddock/internal/box/node"
	"paddock/internal/box/trash"
	"paddock/internal/place/nexttree"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// PreviewEviction says, a line for each, which entries will leave the trash when
// the trees go there. The removal that follows evicts no others.
func (t *Trash) PreviewEviction(trees []*Tree, consent Consent) ([]string, error) {
	var incoming []string
	Walk(trees, func(tree *Tree) { incoming = append(incoming, trashable(tree, consent)...) })
	if consent.Purge || len(incoming) == 0 {
		return nil, nil
	}
	entries, err := t.bin.List()
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	now := time.Now()
	due, err := t.due(entries, now, incoming)
	if err != nil {
		return nil, err
	}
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
		for _, space := range sideSpacesIn(t.Folder) {
			folders = append(folders, t.Path(space))
		}
		if files := placePath(t.Node); !state.Within(files, t.Folder) {
			folders = append(folders, files)
		}
	}
	return folders
}

// evict ends a removal that began at the given time by applying the trash's
// limits, and names the entries that went.
func (t *Trash) evict(began time.Time) error {
	// An engine may go on to serve another command.
	defer t.protected.Clear()
	entries, err := t.bin.List()
	if err != nil {
		return err
	}
	now := time.Now()
	// What other commands have added meanwhile is as new as this one's own entries.
	for _, entry := range entries {
		if entry.Removed.After(began) && entry.Removed.Before(now) {
			t.protected.Store(entry.ID, true)
		}
	}
	due, err := t.due(entries, now, nil)
	if err != nil {
		return err
	}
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
	t.git.Tidy(trash.Retention)
	nexttree.Expire(t.git)
	return nil
}

// due picks the entries that must go if the incoming folders are to fit too.
func (t *Trash) due(entries []trash.Entry, now time.Time, incoming []string) ([]trash.Entry, error) {
	room, err := trash.Cap()
	if err != nil {
		return nil, err
	}
	for _, folder := range incoming {
		room -= filetree.Size(folder)
	}
	return trash.Due(entries, now, room, func(entry trash.Entry) bool {
		_, protected := t.protected.Load(entry.ID)
		return protected
	}), nil
}
