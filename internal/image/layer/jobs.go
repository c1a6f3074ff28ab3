package layer

import (
	"context"
	"os"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/userns"
)

// Roles are the jobs that this package starts the binary again for.
func Roles() []userns.Role {
	return []userns.Role{Unpack().Role(), packJob().Role(), Measure().Role(), copyJob(context.Background()).Role(), reclaimJob().Role()}
}

// Reclaim undoes a box's chmod or chown of its root directory, which no image
// keeps and which would stop the layer from being moved.
func Reclaim(ctx context.Context, dir string) error {
	var stat unix.Stat_t
	if err := unix.Lstat(dir, &stat); err != nil || (int(stat.Uid) == os.Geteuid() && stat.Mode&0o700 == 0o700) {
		return pathError("read", dir, err)
	}
	_, err := reclaimJob().Run(ctx, dir)
	return err
}

func reclaimJob() userns.Job[string, struct{}] {
	return userns.Job[string, struct{}]{Name: "paddock-reclaim", Do: func(dir string, _ []*os.File) (struct{}, error) {
		if err := os.Chown(dir, 0, 0); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, os.Chmod(dir, 0o755)
	}}
}
