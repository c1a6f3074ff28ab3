package embedded

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// syncUpdates waits until updates that Git has made are on disk. Git syncs the
// content of objects and refs, but not the folders in which it names them.
func (h *Host) syncUpdates(repo forge.Repo, updates []forge.Update) error {
	gitDir := h.Local(repo).Dir
	if err := h.repos.Of(repo).syncObjectFolders(filepath.Join(gitDir, "objects")); err != nil {
		return err
	}
	folders := map[string]bool{".": true}
	for _, update := range updates {
		for folder := filepath.Dir(update.Ref); !folders[folder]; folder = filepath.Dir(folder) {
			folders[folder] = true
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		// Git removes a folder with its last ref.
		if err := state.SyncDir(filepath.Join(gitDir, folder)); err != nil && !filetree.Absent(err) {
			return err
		}
	}
	return nil
}

// syncObjectFolders syncs those that have changed since it last did.
func (a *repoState) syncObjectFolders(objects string) error {
	a.syncing.Lock()
	defer a.syncing.Unlock()
	// Some filesystems round times down.
	began := time.Now().Add(-2 * time.Second)
	entries, err := os.ReadDir(objects)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.IsDir() && info.ModTime().After(a.synced) {
			err = state.SyncDir(filepath.Join(objects, entry.Name()))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := state.SyncDir(objects); err != nil {
		return err
	}
	a.synced = began
	return nil
}
