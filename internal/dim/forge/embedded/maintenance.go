package embedded

import (
	"log"
	"syscall"
	"time"

	"paddock/internal/dim/forge"
)

const (
	// Each push adds a pack, and git repacks once there are fifty.
	pushesPerMaintenance = 25
	largePush            = 32 << 10
)

// maintain keeps a repository quick to serve. After a large push it writes a
// bitmap, with which a clone streams the pack without walking its history.
func (h *Host) maintain(repo forge.Repo, large bool) {
	busy := &h.repos.Of(repo).maintaining
	if !busy.TryLock() {
		return
	}
	defer busy.Unlock()
	commands := [][]string{{"gc", "--auto", "--quiet"}}
	if large {
		commands = append(commands, []string{"multi-pack-index", "write", "--bitmap"})
	}
	for _, args := range commands {
		cmd := h.Local(repo).WithConfig("gc.autoDetach=false").Command(h.closed, args...)
		// On SIGTERM, git and its children remove their lock files.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
		if said, err := cmd.CombinedOutput(); err != nil && h.closed.Err() == nil {
			log.Printf("git %s in %s: %v: %q", args[0], repo.Path(), err, said)
		}
	}
}

func (h *Host) Close() {
	timeout := time.AfterFunc(2*time.Second, h.close)
	defer timeout.Stop()
	h.background.Wait()
	_ = h.writers.Close()
}
