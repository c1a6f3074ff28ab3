package workspace

import (
	"fmt"
	"syscall"

	"paddock/internal/sys/filetree"
)

// flush waits until the workspace's files and image are on disk. It comes before
// each record that vouches for them, and so before a verb is reported as done.
func (h held) flush() error {
	if _, inFolder := h.Engine.Targets.ChangesOf(h.node); !inFolder {
		// An engine keeps the container's files on a filesystem of its own choice.
		syscall.Sync()
	}
	if err := filetree.SyncFilesystems(h.node.Folder, h.Engine.Dir); err != nil {
		return fmt.Errorf("write workspace %s to disk: %w", h.Name, err)
	}
	return nil
}

// settle enters a phase once all that led to it is on disk.
func (h held) settle(phase Phase, failure string) error {
	if err := h.flush(); err != nil {
		return err
	}
	return h.enter(phase, failure)
}
