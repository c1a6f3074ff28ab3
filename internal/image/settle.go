package image

import (
	"os"
	"path/filepath"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// A passing box does not wait for a new layer to reach the disk. Until it has, it carries a
// link to the ID of this start of the machine, and is not trusted after another.
const unsyncedLink = "unsynced"

func bootID() string { return "boot-" + portable.BootID() }

func markUnsynced(folder string) error {
	return os.Symlink(bootID(), filepath.Join(folder, unsyncedLink))
}

func (s *Store) lostPower(id string) bool {
	made, err := os.Readlink(s.path(layersDir, id, unsyncedLink))
	return err == nil && made != bootID()
}

// Flush waits until the store's images are on disk, for a command that reports them as made.
func (s *Store) Flush() error {
	s.unsynced.Store(false)
	s.settle()
	// The images' records, and that their layers are vouched for.
	return filetree.Flush(s.path())
}

func (s *Store) settleLater() {
	child, err := userns.Spawn(settler().Name, 0, nil)
	if err != nil {
		s.settle()
		return
	}
	_ = wire.Send(child.Conn, s.dabsDir)
	child.Release()
}

func settler() userns.Role {
	return userns.Role{Name: "paddock-settle", Main: func(parent *wire.Conn) error {
		dabsDir, _, err := wire.Receive[string](parent)
		if err == nil {
			(&Store{dabsDir: dabsDir}).settle()
		}
		return err
	}}
}

// settle writes the store's filesystem out, and then vouches for the layers
// that were complete before.
func (s *Store) settle() {
	var waiting []*os.Root // open, as a layer may be pruned and made again meanwhile
	for _, id := range s.list(layersDir) {
		if made, _ := os.Readlink(s.path(layersDir, id, unsyncedLink)); made == "" || made != bootID() {
			continue
		}
		if folder, err := os.OpenRoot(s.path(layersDir, id)); err == nil {
			defer folder.Close()
			waiting = append(waiting, folder)
		}
	}
	store, err := os.Open(s.path())
	if err != nil {
		return
	}
	defer store.Close()
	if len(waiting) == 0 || portable.SyncFilesystem(int(store.Fd())) != nil {
		return
	}
	for _, folder := range waiting {
		_ = folder.Remove(unsyncedLink)
	}
}
