package controller

import (
	"cmp"
	"os"
	"path/filepath"

	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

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
