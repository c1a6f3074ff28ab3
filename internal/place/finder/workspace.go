package finder

import (
	"context"
	"os"
	"strings"

	"paddock/internal/place"
	"paddock/internal/place/gitrepo"
)

// A mode says what a Finder searches, and from where.
type mode int

const (
	placeFromHost mode = iota
	// In the other two, Root stands for the workspace's own /.
	workspaceFromHost
	workspaceFromBox
)

// InWorkspace finds the work below some folders, given commits that exist
// elsewhere. Git obeys the settings of the repositories there, so this must run
// inside a box. All paths are absolute.
func InWorkspace(ctx context.Context, folders, safe []string) (place.Findings, error) {
	return searchWorkspace(ctx, workspaceFromBox, "/", folders, safe)
}

// GlanceAtWorkspace is InWorkspace for a listing on the host, where the folders lie
// below root. It changes nothing there. Git reads none of the repositories'
// settings, so it can take for changed a file that their own Git would not.
func GlanceAtWorkspace(ctx context.Context, root string, folders, safe []string) (place.Findings, error) {
	return searchWorkspace(ctx, workspaceFromHost, root, folders, safe)
}

func searchWorkspace(ctx context.Context, mode mode, root string, folders, safe []string) (place.Findings, error) {
	f := New(gitrepo.Store{}, root)
	f.mode, f.scratchDir, f.safe, f.folders = mode, os.TempDir(), safe, nil
	for _, folder := range folders {
		f.folders = append(f.folders, strings.TrimPrefix(folder, "/"))
	}
	defer f.Close()
	found, err := f.Find(ctx)
	for i := range found.Repositories {
		found.Repositories[i].Path = "/" + found.Repositories[i].Path
	}
	for i := range found.Unreadable {
		found.Unreadable[i] = "/" + found.Unreadable[i]
	}
	return found, err
}
