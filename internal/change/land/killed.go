package land

import (
	"context"
	"os"
	"path/filepath"

	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// Killed returns the folders in which a killed landing has left some of its files.
func Killed(store gitrepo.Store) (folders []string) {
	eachKilled(store, func(l *lock) {
		if landing, err := state.ReadJSON[journal](l.journalPath()); err == nil {
			folders = append(folders, landing.Swap.Tree)
		}
	})
	return folders
}

// UndoKilled undoes those landings. It reports a failure in a note, and the next call tries again.
func UndoKilled(store gitrepo.Store, note func(string)) {
	eachKilled(store, func(l *lock) {
		if err := l.recover(context.Background(), note); err != nil {
			note("warning: " + l.cannotRecover(err).Error())
		}
	})
}

// eachKilled visits the locks that have a journal and no holder. A landing that is still at work holds its lock.
func eachKilled(store gitrepo.Store, visit func(*lock)) {
	root := filepath.Join(store.Dir, locksName)
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		l := &lock{store: store, dir: filepath.Join(root, entry.Name())}
		if !filetree.Exists(l.journalPath()) {
			continue
		}
		if file, err := l.try(); err == nil {
			visit(l)
			file.Unlock()
		}
	}
}
