package embedded

import (
	"log"
	"syscall"
	"time"

	"paddock/internal/dim/forge"
)

const (
	// Each push adds a pack, and git repacks once there are fifty.
	pushesPerTidy = 25
	largePush     = 32 << 10
)

// tidy keeps a repository quick to serve. After a large push it writes a
// bitmap, with which a clone streams the pack without walking its history.
func (h *Host) tidy(repo forge.Repo, large bool) {
	busy := &h.activity(repo).tidying
	if !busy.TryLock() {
		return
	}
	defer busy.Unlock()
	chores := [][]string{{"gc", "--auto", "--quiet"}}
	if large {
		chores = append(chores, []string{"multi-pack-index", "write", "--bitmap"})
	}
	for _, args := range chores {
		cmd := h.Local(repo).WithConfig("gc.autoDetach=false").Command(h.closed, args...)
		// On SIGTERM, git and its children remove their lock files.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
		if said, err := cmd.CombinedOutput(); err != nil && h.closed.Err() == nil {
			log.Printf("git %s in %s: %v: %q", args[0], repo.Path(), err, said)
		}
	}
}

// Close implements forge.Host.
func (h *Host) Close() {
	impatience := time.AfterFunc(2*time.Second, h.close)
	defer impatience.Stop()
	h.chores.Wait()
	_ = h.writers.Close()
}
