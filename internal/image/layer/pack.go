package layer

import (
	"archive/tar"
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/tarball"
	"paddock/internal/sys/userns"
)

var packJob = userns.Job[string, struct{}]{Name: "paddock-pack", Do: func(dir string, files []*os.File) (struct{}, error) {
	return struct{}{}, pack(dir, files[0])
}}

func pack(dir string, to io.Writer) error {
	view, err := Open(dir)
	if err != nil {
		return err
	}
	defer view.Close()
	root := view.Root()
	return tarball.Write(to, func(archive *tar.Writer) error {
		return packer{view, archive, map[uint64]string{}, make([]byte, chunkSize)}.children(&root)
	})
}

// Pack writes a layer as the archive that Unpack reads, always the same bytes.
func Pack(ctx context.Context, dir string, to io.Writer) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(to, r)
		_ = r.Close()
		copied <- err
	}()
	_, err = packJob.Run(ctx, dir, w)
	_ = w.Close()
	if failure := <-copied; failure != nil {
		return failure
	}
	return err
}

type packer struct {
	view    *View
	archive *tar.Writer
	linked  map[uint64]string // the first name of each inode that has several
	buffer  []byte
}

func (p packer) children(dir *Node) error {
	if err := p.whiteouts(dir); err != nil {
		return err
	}
	children, err := p.view.list(dir)
	for i := 0; i < len(children) && err == nil; i++ {
		err = p.node(&children[i])
	}
	return err
}

// whiteouts writes what a directory hides, which a View does not show.
func (p packer) whiteouts(dir *Node) error {
	file, err := dir.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	entries, err := file.ReadDir(-1)
	if err == nil && dir.Path != "." && isOpaque(dir.roots[0], dir.Path) {
		err = p.archive.WriteHeader(&tar.Header{Name: path.Join(dir.Path, opaqueMarker)})
	}
	for _, entry := range entries {
		if err != nil || entry.Type()&fs.ModeCharDevice == 0 {
			continue
		}
		var stat unix.Stat_t
		if unix.Fstatat(int(file.Fd()), entry.Name(), &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Rdev == 0 {
			err = p.archive.WriteHeader(&tar.Header{Name: path.Join(dir.Path, whiteoutPrefix+entry.Name())})
		}
	}
	return err
}

func (p packer) node(n *Node) error {
	e, err := n.entry(true)
	if err != nil {
		return err
	}
	header := &tar.Header{
		Name: n.Path, Mode: int64(n.Mode &^ unix.S_IFMT), Uid: int(n.UID), Gid: int(n.GID),
		ModTime: time.Unix(0, n.Stamp.Modified), PAXRecords: map[string]string{},
	}
	for name, value := range e.xattrs {
		header.PAXRecords["SCHILY.xattr."+name] = value
	}
	switch first, seen := p.linked[n.Stamp.Inode]; {
	case n.IsDir():
		header.Typeflag = tar.TypeDir
	case n.IsSymlink():
		header.Typeflag, header.Linkname = tar.TypeSymlink, e.target
	case !n.IsRegular():
		header.Typeflag = tar.TypeFifo
	case seen:
		header.Typeflag, header.Linkname = tar.TypeLink, first
	default:
		header.Typeflag, header.Size = tar.TypeReg, n.Stamp.Size
		if n.HasLinks {
			p.linked[n.Stamp.Inode] = n.Path
		}
	}
	switch err := p.archive.WriteHeader(header); {
	case err != nil:
		return err
	case n.IsDir():
		return p.children(n)
	case header.Size > 0:
		return n.WriteContent(p.archive, p.buffer)
	}
	return nil
}
