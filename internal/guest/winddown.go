//go:build linux

package guest

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// At a shutdown init gets SIGTERM, and must end the box. It waits for that signal
// on the main thread: see spawn.AwaitTermination.
func init() {
	if os.Args[0] == InitRole || os.Args[0] == ContainerProgram {
		runtime.LockOSThread() // only here does that keep main on the main thread
	}
}

// windDown ends the box's processes. At a shutdown both init and the supervisor call for that.
func (s *server) windDown(grace time.Duration) {
	if s.windingDown.Swap(true) {
		awaitOthers(grace)
	} else {
		EndOthers(grace)
	}
	// Last words are still on their way to logs, and statuses to callers.
	deadline := time.Now().Add(500 * time.Millisecond)
	for s.delivering.Load() > 0 && time.Now().Before(deadline) {
		time.Sleep(windDownPause)
	}
}

const windDownPause = 5 * time.Millisecond

// EndOthers is for a box's process 1. It asks every other process to end, and
// kills those that outlast the grace.
func EndOthers(grace time.Duration) {
	if os.Getpid() != 1 {
		return // anywhere else, these signals would reach all of the user's processes
	}
	askAllToEnd()
	awaitOthers(grace)
	_ = unix.Kill(everyOtherProcess, unix.SIGKILL)
}

const everyOtherProcess = -1

func awaitOthers(grace time.Duration) {
	deadline := time.Now().Add(grace)
	for unix.Kill(everyOtherProcess, 0) == nil && time.Now().Before(deadline) {
		time.Sleep(windDownPause)
	}
}

func askAllToEnd() {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == 1 {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// Docker ends its own containerd, and waits in vain for one that went first.
		if strings.Contains(string(stat), " (containerd") {
			continue
		}
		_ = unix.Kill(pid, unix.SIGTERM)
		// A shell on a terminal ignores anything gentler than a hangup.
		if hasTerminal(string(stat)) {
			_ = unix.Kill(pid, unix.SIGHUP)
		}
		_ = unix.Kill(pid, unix.SIGCONT)
	}
}

// hasTerminal reads a process's stat file.
func hasTerminal(stat string) bool {
	var state string
	var parent, group, session, terminal int
	afterName := stat[strings.LastIndexByte(stat, ')')+1:]
	_, _ = fmt.Sscan(afterName, &state, &parent, &group, &session, &terminal)
	return terminal != 0
}
