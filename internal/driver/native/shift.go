//go:build linux

package native

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// layerFor returns the layer as a box of this user needs it. Layers are stored
// with root as the invoking user. In a box whose user is not root, those two
// swap host IDs, so its files must too. An ordinary user cannot have the kernel
// do that, hence a copy, made once beside the layer.
func layerFor(ctx context.Context, layer string, owner userns.Owner) (string, error) {
	if owner == userns.Root || !userns.HasRange() {
		return layer, nil
	}
	var stat unix.Stat_t
	if err := unix.Stat(layer, &stat); err != nil {
		return "", &fs.PathError{Op: "read layer", Path: layer, Err: err}
	}
	copies := fmt.Sprintf("%s.as-%d-%d", layer, owner.UID, owner.GID)
	// The name changes when a staged image is put there anew.
	shifted := filepath.Join(copies, strconv.FormatInt(stat.Ctim.Nano(), 36))
	if _, err := os.Lstat(shifted); err == nil {
		return shifted, nil
	}
	lock, err := state.LockFile(filepath.Join(copies, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Unlock()
	if _, err := os.Lstat(shifted); err == nil {
		return shifted, nil
	}
	cp, err := exec.LookPath("cp")
	if err == nil {
		_, err = shiftJob.Run(ctx, shift{cp, wire.Text(layer), wire.Text(shifted), owner})
	}
	if err != nil {
		return "", fmt.Errorf("prepare the image for user %d: %w", owner.UID, err)
	}
	return shifted, nil
}

// A shift copies a layer, and swaps the files of root and of Owner in the copy.
type shift struct {
	Cp       string
	From, To wire.Text
	Owner    userns.Owner
}

var shiftJob = userns.Job[shift, struct{}]{Name: "paddock-shift", Do: func(s shift, _ []*os.File) (struct{}, error) {
	pending := string(s.To) + ".new"
	err := os.RemoveAll(pending)
	if err == nil {
		err = s.copyTo(pending)
	}
	if err == nil {
		err = os.Rename(pending, string(s.To))
	}
	return struct{}{}, errors.Join(err, os.RemoveAll(pending))
}}

func (s shift) copyTo(dir string) error {
	cp := exec.Command(s.Cp, "-a", "--reflink=auto", string(s.From)+"/.", dir)
	cp.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if output, err := cp.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w", output, err)
	}
	done := map[uint64]bool{} // hard links swap owners once
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		var stat unix.Stat_t
		if err != nil {
			return err
		}
		if err := unix.Lstat(path, &stat); err != nil || done[stat.Ino] {
			return err
		}
		done[stat.Ino] = true
		return s.swap(path, &stat)
	})
	if err != nil {
		return err
	}
	// A power cut must not leave a finished name on unfinished files.
	return filetree.Flush(dir)
}

func swapped(id, with int) int {
	switch id {
	case 0:
		return with
	case with:
		return 0
	}
	return id
}

// swap changes a file's owner, and puts back the capabilities and set-ID bits that chown clears.
func (s shift) swap(path string, stat *unix.Stat_t) error {
	const attribute, sizeWithoutRoot, revision3 = "security.capability", 20, 3
	var capabilities [sizeWithoutRoot + 4]byte
	size, _ := unix.Lgetxattr(path, attribute, capabilities[:])
	if err := os.Lchown(path, swapped(int(stat.Uid), s.Owner.UID), swapped(int(stat.Gid), s.Owner.GID)); err != nil {
		return err
	}
	if size > 0 {
		// They count only for the root that they name, which has swapped IDs too.
		capabilities[3] = revision3
		binary.LittleEndian.PutUint32(capabilities[sizeWithoutRoot:], uint32(s.Owner.UID))
		if err := unix.Lsetxattr(path, attribute, capabilities[:], 0); err != nil {
			return err
		}
	}
	if stat.Mode&(unix.S_ISUID|unix.S_ISGID) == 0 {
		return nil
	}
	return unix.Chmod(path, stat.Mode&^unix.S_IFMT)
}
