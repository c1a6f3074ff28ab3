// Package controller is dim's one background process, its admin and workspace
// APIs, and the client that starts it on demand.
package controller

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

// Paths say where one controller lives.
type Paths struct {
	Root        string
	AdminSocket string
	// WorkspaceSocket's folder is what a workspace gets mounted.
	WorkspaceSocket string
}

// Locate finds the controller that the environment names.
func Locate() (Paths, error) {
	root, err := state.DimDir()
	known := listeningAt(root)
	return Paths{
		Root:            root,
		AdminSocket:     cmp.Or(os.Getenv("DIM_ADMIN_CONTROLLER_SOCKET"), known.AdminSocket),
		WorkspaceSocket: cmp.Or(os.Getenv("DIM_CONTROLLER_SOCKET"), known.WorkspaceSocket),
	}, err
}

// check keeps everything of the host's out of the folder that gets mounted.
func (p Paths) check() error {
	mounted, err := state.RealPath(absolute(filepath.Dir(p.WorkspaceSocket)))
	if err != nil {
		return err
	}
	for _, path := range []string{p.AdminSocket, p.Root} {
		resolved, err := state.RealPath(absolute(path))
		if err != nil {
			return err
		}
		if state.Within(resolved, mounted) {
			return refusal.New("workspaces are given the folder of %s, so it cannot hold %s: give that socket a folder of its own", p.WorkspaceSocket, path)
		}
	}
	return nil
}

func (p Paths) lock(name string) string { return filepath.Join(p.Root, "locks", name) }

// Log is where a controller that was started on demand writes.
func (p Paths) Log() string { return filepath.Join(p.Root, "controller.log") }

// buildID tells this binary from any that replaces it.
func buildID() string {
	info, err := os.Stat("/proc/self/exe")
	if err != nil {
		return "unknown"
	}
	return fmt.Sprintf("%d-%d", info.Size(), info.ModTime().UnixNano())
}
