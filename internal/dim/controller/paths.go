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

// listening is where a state root's controller serves its APIs. It is
// stored, so that shells with different socket variables find the same one.
type listening struct {
	Version         state.Version `json:"schemaVersion"`
	AdminSocket     string        `json:"adminSocket"`
	WorkspaceSocket string        `json:"workspaceSocket"`
	Address         string        `json:"address,omitempty"` // instead of the sockets
}

func listeningPath(root string) string { return filepath.Join(root, "run", "listening.json") }

// listeningAt falls back on sockets in the state root, where sessions with and
// without XDG_RUNTIME_DIR agree.
func listeningAt(root string) listening {
	l, _ := state.ReadJSON[listening](listeningPath(root))
	l.AdminSocket = cmp.Or(l.AdminSocket, filepath.Join(root, "run", "admin", "admin.sock"))
	l.WorkspaceSocket = cmp.Or(l.WorkspaceSocket, filepath.Join(root, "run", "workspace", "controller.sock"))
	return l
}

// recordListening says where this controller listens.
func (p Paths) recordListening(address string) error {
	path := listeningPath(p.Root)
	if err := os.MkdirAll(filepath.Dir(path), state.DirMode); err != nil {
		return err
	}
	return state.WriteJSONUnsynced(path, listening{AdminSocket: absolute(p.AdminSocket), WorkspaceSocket: absolute(p.WorkspaceSocket), Address: address})
}

// checkListening refuses if a running controller would not answer at p.
func (p Paths) checkListening() error {
	switch l := listeningAt(p.Root); {
	case l.Address != "":
		return refusal.New("the controller of %s serves only the workspace API, at %s: end that `dim controller serve` first", p.Root, l.Address)
	case absolute(p.AdminSocket) != l.AdminSocket || absolute(p.WorkspaceSocket) != l.WorkspaceSocket:
		return refusal.New("the running controller has the sockets %s and %s: `dim controller restart` moves them to where "+
			"DIM_ADMIN_CONTROLLER_SOCKET and DIM_CONTROLLER_SOCKET say", l.AdminSocket, l.WorkspaceSocket)
	}
	return nil
}

func absolute(path string) string {
	full, _ := filepath.Abs(path)
	return cmp.Or(full, path)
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
