package image

import (
	"os"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// A boot does not wait for a new layer to reach the disk. Until it has, the layer
// holds a link of this name to the kernel's boot ID. After a restart of the machine
// the ID differs, and the layer is made again.
const unsyncedLink = "unsynced"

func bootID() string { return "boot-" + portable.BootID() }

func (s *Store) mayBeTorn(id string) bool {
	made, err := os.Readlink(s.path(layersDir, id, unsyncedLink))
	return err == nil && made != bootID()
}

// Flush waits until the store's images are on disk, for a command that reports them as made.
func (s *Store) Flush() error {
	s.unsynced.Store(false)
	s.syncLayers()
	// Once more, for the images' records and the removal of those links.
	return filetree.Flush(s.path())
}

func (s *Store) syncInBackground() {
	child, err := userns.Spawn(syncRole().Name, 0, nil)
	if err != nil {
		s.syncLayers()
		return
	}
	_ = wire.Send(child.Conn, s.dabsDir)
	child.Release()
}

func syncRole() userns.Role {
	return userns.Role{Name: "paddock-sync-images", Main: func(parent *wire.Conn) error {
		dabsDir, _, err := wire.Receive[string](parent)
		if err == nil {
			(&Store{dabsDir: dabsDir}).syncLayers()
		}
		return err
	}}
}

// syncLayers writes the store's filesystem out, and then removes the link of
// each layer that was complete before.
func (s *Store) syncLayers() {
	var waiting []*os.Root // open, as a layer may be pruned and made again meanwhile
	for _, id := range s.list(layersDir) {
		if made, _ := os.Readlink(s.path(layersDir, id, unsyncedLink)); made != bootID() {
			continue
		}
		if folder, err := os.OpenRoot(s.path(layersDir, id)); err == nil {
			defer folder.Close()
			waiting = append(waiting, folder)
		}
	}
	if len(waiting) == 0 || filetree.Flush(s.path()) != nil {
		return
	}
	for _, folder := range waiting {
		_ = folder.Remove(unsyncedLink)
	}
}
