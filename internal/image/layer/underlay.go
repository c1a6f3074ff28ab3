package layer

import (
	"context"
	"errors"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// Underlay adds to the layer upper all that shows through it of the layer lower, so
// that it can stand for both over any image. Files are linked, not copied, so the
// two must be on one filesystem, and neither may be written to afterwards.
func Underlay(ctx context.Context, upper, lower string) error {
	_, err := underlayJob.Run(ctx, [2]wire.Text{wire.Text(upper), wire.Text(lower)})
	return err
}

var underlayJob = userns.Job[[2]wire.Text, struct{}]{Name: "paddock-underlay", Do: func(dirs [2]wire.Text, _ []*os.File) (struct{}, error) {
	return struct{}{}, inFolders(unix.AT_FDCWD, string(dirs[0]), unix.AT_FDCWD, string(dirs[1]), func(upper int, lower *os.File) error {
		return underlayEntries(upper, lower, "/")
	})
}}

// inFolders opens a folder of each layer, and follows no link.
func inFolders(upperParent int, upperName string, lowerParent int, lowerName string, do func(upper int, lower *os.File) error) error {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	upper, err := unix.Openat(upperParent, upperName, flags, 0)
	if err != nil {
		return pathError("open", upperName, err)
	}
	defer unix.Close(upper)
	fd, err := unix.Openat(lowerParent, lowerName, flags, 0)
	if err != nil {
		return pathError("open", lowerName, err)
	}
	lower := os.NewFile(uintptr(fd), lowerName)
	defer lower.Close()
	return do(upper, lower)
}

func underlayEntries(upper int, lower *os.File, dir string) error {
	names, err := lower.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := underlayEntry(upper, int(lower.Fd()), name, path.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func underlayEntry(upper, lower int, name, fullPath string) error {
	var below, above unix.Stat_t
	if err := unix.Fstatat(lower, name, &below, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return pathError("read", fullPath, err)
	}
	err := unix.Fstatat(upper, name, &above, unix.AT_SYMLINK_NOFOLLOW)
	isNew, isFolder := errors.Is(err, unix.ENOENT), below.Mode&unix.S_IFMT == unix.S_IFDIR
	switch {
	case isNew && !isFolder:
		// That goes for whiteouts too, which must go on hiding the image's files.
		return pathError("link", fullPath, unix.Linkat(lower, name, upper, name, 0))
	case isNew:
		above, err = below, unix.Mkdirat(upper, name, 0o700)
	case err == nil && (!isFolder || above.Mode&unix.S_IFMT != unix.S_IFDIR || isOpaque(upper, name)):
		return nil // the upper entry hides the lower
	}
	if err != nil {
		return pathError("merge", fullPath, err)
	}
	hidesImage := isOpaque(lower, name)
	err = inFolders(upper, name, lower, name, func(upper int, lower *os.File) error {
		var err error
		if isNew {
			err = copyFolderAttributes(upper, int(lower.Fd()), &below)
		} else if hidesImage {
			err = makeOpaque(upper)
		}
		if err != nil {
			return pathError("merge", fullPath, err)
		}
		return underlayEntries(upper, lower, fullPath)
	})
	if err != nil {
		return err
	}
	return pathError("set the time of", fullPath, unix.UtimesNanoAt(upper, name, []unix.Timespec{above.Atim, above.Mtim}, unix.AT_SYMLINK_NOFOLLOW))
}

// copyFolderAttributes includes the overlay's own, which say whether the folder is opaque or may hold whiteouts.
func copyFolderAttributes(to, from int, stat *unix.Stat_t) error {
	if err := errors.Join(unix.Fchown(to, int(stat.Uid), int(stat.Gid)), unix.Fchmod(to, portable.Mode(stat)&0o7777)); err != nil {
		return err
	}
	var buffer [4096]byte
	size, err := unix.Flistxattr(from, buffer[:])
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if !strings.HasPrefix(name, "user.") {
			continue
		}
		size, err := unix.Fgetxattr(from, name, buffer[:])
		if err == nil {
			err = unix.Fsetxattr(to, name, buffer[:size], 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
