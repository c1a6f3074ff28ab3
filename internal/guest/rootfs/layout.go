//go:build linux

// Package rootfs builds a box's filesystem from inside its new namespaces.
//
// The root is an overlay of the box's changes, the image, and two scaffolds. A
// scaffold is a layer in memory that is written at boot, with files such as
// /etc/hosts and with mount points.
package rootfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/state"
	"paddock/internal/sys/wire"
)

// The folders in a Layout's Dir, which must exist before Build.
const (
	ChangesName = "changes" // what the box writes over its image
	WorkName    = "work"    // the overlay's scratch space
)

// A Layout is everything that a box's filesystem is made of.
type Layout struct {
	Dir     wire.Text   // the box's folder on the host
	Layers  []wire.Text // of the image, lowest first
	Above   []Entry     // a layer over the image
	Below   []Entry     // a layer under it, which shows only where the image has nothing
	Binds   []Bind
	Sockets []wire.Text // paths in the box
	Workdir wire.Text
	// Containers are furnished once the box has its mounts.
	Containers []Container `json:",omitempty"`
	// Volatile says that the box's changes need not survive a power cut.
	Volatile bool
	// RootIsOther says that the box's user, who creates the scaffolds, is not its root.
	RootIsOther  bool
	WholeProc    bool  // cover nothing in /proc and /sys, as a nested box needs
	SharedMemory int64 // the size of /dev/shm in bytes, or zero
}

// InMount reports whether a path of the box lies in one of its mounts.
func (l *Layout) InMount(path string) bool {
	return slices.ContainsFunc(l.Binds, func(b Bind) bool { return state.Within(path, string(b.Target)) })
}

// An Entry is a directory, link or file that a box is given at boot.
type Entry struct {
	Path     wire.Text
	Mode     fs.FileMode
	Content  wire.Text `json:",omitempty"` // a link's target or a file's bytes
	Packed   Span      `json:",omitzero"`  // a part of Build's archive that holds the bytes instead
	UsersOwn bool      `json:",omitempty"` // else root's
}

// A Bind shows a host path in the box. Without a Source it is an empty folder.
type Bind struct {
	Source, Target wire.Text
	ReadOnly       bool
}

// Folder returns the Entry of a directory.
func Folder(path string, mode fs.FileMode) Entry {
	return Entry{Path: wire.Text(path), Mode: fs.ModeDir | mode}
}

// File returns the Entry of a file that anyone may read.
func File(path, content string) Entry {
	return Entry{Path: wire.Text(path), Mode: 0o644, Content: wire.Text(content)}
}

// Link returns the Entry of a symbolic link.
func Link(path, target string) Entry {
	return Entry{Path: wire.Text(path), Mode: fs.ModeSymlink, Content: wire.Text(target)}
}

// A Span is a part of a file.
type Span struct{ Offset, Size int64 }

// In reads the span from its file.
func (s Span) In(file *os.File) io.Reader { return io.NewSectionReader(file, s.Offset, s.Size) }

// sendTo writes the span to a descriptor, without passing it through our memory.
func (s Span) sendTo(target int, file *os.File) error {
	for offset, end := s.Offset, s.Offset+s.Size; offset < end; {
		sent, err := unix.Sendfile(target, int(file.Fd()), &offset, int(end-offset))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		if sent == 0 {
			return io.ErrUnexpectedEOF
		}
	}
	return nil
}
