package layer

import (
	"context"
	"os"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/userns"
)

// Roles are the jobs that this package starts the binary again for.
func Roles() []userns.Role {
	return []userns.Role{Unpack().Role(), packJob.Role(), copyJob(context.Background()).Role(), resetRootJob.Role(), measureJob.Role(), underlayJob.Role()}
}

// ResetRoot undoes a box's chmod or chown of its root directory, which no image
// keeps and which would stop the layer from being moved.
func ResetRoot(ctx context.Context, dir string) error {
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err != nil || (int(stat.Uid) == os.Geteuid() && stat.Mode&0o700 == 0o700) {
		return pathError("read", dir, err)
	}
	_, err := resetRootJob.Run(ctx, dir)
	return err
}

var resetRootJob = userns.Job[string, struct{}]{Name: "paddock-reset-root", Do: func(dir string, _ []*os.File) (struct{}, error) {
	if err := os.Chown(dir, 0, 0); err != nil {
		return struct{}{}, err
	}
	return struct{}{}, os.Chmod(dir, 0o755)
}}

// Measure returns the bytes in the files below each directory. It leaves out
// what it cannot read, such as a tree deeper than a path can name: that must
// not stop a prune.
func Measure(ctx context.Context, dirs []string) (map[string]int64, error) {
	if len(dirs) == 0 {
		return nil, nil
	}
	return measureJob.Run(ctx, dirs)
}

var measureJob = userns.Job[[]string, map[string]int64]{Name: "paddock-measure", Do: func(dirs []string, _ []*os.File) (map[string]int64, error) {
	sizes := map[string]int64{}
	for _, dir := range dirs {
		if _, known := sizes[dir]; !known {
			sizes[dir] = measure(dir)
		}
	}
	return sizes, nil
}}

func measure(dir string) (size int64) {
	view, err := Open(dir)
	if err != nil {
		return 0
	}
	defer view.Close()
	root := view.Root()
	_ = view.Load(&root)
	counted := map[filestamp.Stamp]bool{} // a file may have several names
	for node := range root.All() {
		if node.IsRegular() && !counted[node.Stamp] {
			counted[node.Stamp] = true
			size += node.Stamp.Size
		}
	}
	return size
}
