package engine

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"paddock/internal/driver"
)

// importRoot makes an image of a root filesystem, again whenever a file of it changes.
func (d Driver) importRoot(ctx context.Context, root string, progress io.Writer) (inspected, error) {
	if d.program == Apple {
		return inspected{}, d.refuse("a staged image")
	}
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return inspected{}, err
	}
	tag := tagFor(driver.LayerKey(root))
	return d.ensure(ctx, tag, false, func() error {
		// An engine would accept a stream that stops between two files, so a failure must kill it.
		packing, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		cmd := exec.CommandContext(packing, d.program, "import", "--change", "LABEL "+imageLabel+"=1", "-", tag)
		input, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		go func() {
			if err := packRoot(input, root); err == nil {
				_ = input.Close()
			} else if !errors.Is(err, syscall.EPIPE) {
				cancel(err)
			}
		}()
		return d.work(packing, cmd, progress)
	})
}

// nameless spares tar a look-up of each owner among the host's accounts.
type nameless struct{ fs.FileInfo }

func (nameless) Uname() (string, error) { return "", nil }
func (nameless) Gname() (string, error) { return "", nil }

// packRoot writes a root filesystem as an archive, in which the invoking user's files are root's.
func packRoot(to io.Writer, root string) error {
	archive := tar.NewWriter(to)
	err := filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.Mode()&(fs.ModeSocket|fs.ModeDevice) != 0 {
			return err
		}
		target, _ := os.Readlink(path)
		header, err := tar.FileInfoHeader(nameless{info}, target)
		if err != nil {
			return err
		}
		header.Name = "." + strings.TrimPrefix(path, root)
		if header.Uid == os.Geteuid() {
			header.Uid, header.Gid = 0, 0
		}
		if err := archive.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(archive, file)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}
