package layer

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	mode "github.com/tonistiigi/dchapes-mode"
	"golang.org/x/sys/unix"

	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/userns"
)

// A Text is a file given by its content.
type Text struct {
	Name    string
	Content []byte
}

// A Change makes a layer as COPY does. With nothing to copy, it makes the
// directory Dest.
type Change struct {
	Dir      string   // the layer to make
	Below    []string // the layers that it will lie on
	From     Source
	Patterns []string
	Texts    []Text
	Dest     string // a directory if it ends in a slash or is one
	Owner    string // USER[:GROUP], by name or number
	Mode     string // as for chmod
	Extract  bool   // unpack archives, as ADD does
}

// Apply makes the layer.
func (change Change) Apply(ctx context.Context) error {
	_, err := copyJob(ctx).Run(ctx, change)
	return err
}

// copyJob takes ctx because root runs a job in its own process, where nothing else would stop it.
func copyJob(ctx context.Context) userns.Job[Change, struct{}] {
	return userns.Job[Change, struct{}]{Name: "paddock-copy", Do: func(change Change, _ []*os.File) (struct{}, error) {
		return struct{}{}, change.apply(ctx)
	}}
}

// A copier is a Change under way.
type copier struct {
	Change
	*writer
	ctx    context.Context
	source *View
	chmod  *mode.Set
	copied map[filestamp.Stamp]string // files with several names, and where they went
}

func (change Change) apply(ctx context.Context) (err error) {
	c := copier{Change: change, ctx: ctx, copied: map[filestamp.Stamp]string{}}
	if c.Mode != "" {
		set, err := mode.ParseWithUmask(c.Mode, 0)
		if err != nil {
			return fmt.Errorf("%q is no file mode: write one such as 755 or u+x", c.Mode)
		}
		c.chmod = &set
	}
	if c.source, err = c.From.Open(); err != nil {
		return err
	}
	defer c.source.Close()
	matches, err := c.source.Select(c.Patterns)
	if err != nil {
		return err
	}
	if c.writer, err = newWriter(c.Dir, c.Below); err != nil {
		return err
	}
	defer c.close()
	if c.implicit, err = c.view.owner(c.Owner); err != nil {
		return err
	}
	return c.copyAll(matches)
}

func (c *copier) copyAll(matches []Match) error {
	dest, exists, err := c.view.Resolve(c.Dest)
	if err != nil {
		return err
	}
	if len(c.Patterns)+len(c.Texts) == 0 {
		if !dest.IsDir() {
			if _, err = c.makeDir(dest.Path); err == nil && c.chmod != nil {
				err = c.put(dest.Path, c.made(unix.S_IFDIR|0o755), nil)
			}
		}
		return err
	}
	intoDir := dest.IsDir() || strings.HasSuffix(c.Dest, "/")
	placed := 0
	fileAt := func(name string) (string, error) {
		if intoDir {
			return path.Join(dest.Path, path.Base(name)), nil
		}
		placed++
		if placed > 1 {
			return "", fmt.Errorf("several files cannot all become %s: end it with a slash", c.Dest)
		}
		return dest.Path, nil
	}
	for _, match := range matches {
		extracted, err := c.extractIfArchive(&match.Node, dest.Path)
		switch {
		case err != nil:
		case extracted:
			intoDir, exists = true, true
		case match.Node.IsDir():
			err = c.copyInside(&match.Node, dest.Path, exists)
			intoDir, exists = true, true
		default:
			var name string
			if name, err = fileAt(match.Name); err == nil {
				err = c.copyOver(&match.Node, name)
				exists = true
			}
		}
		if err != nil {
			return err
		}
	}
	for _, text := range c.Texts {
		name, err := fileAt(text.Name)
		if err == nil {
			err = c.put(name, c.made(unix.S_IFREG|0o644), c.from(bytes.NewReader(text.Content)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// made describes a file that has no original.
func (c *copier) made(mode uint32) entry {
	e := entry{mode: mode, modified: unix.NsecToTimespec(time.Now().UnixNano())}
	c.adjust(&e)
	return e
}

func (c *copier) adjust(e *entry) {
	if c.Owner != "" {
		e.owner = c.implicit
	}
	if c.chmod != nil {
		e.mode = e.mode&unix.S_IFMT | toUnixMode(c.chmod.Apply(toFileMode(e.mode)))
	}
}

func toFileMode(bits uint32) fs.FileMode {
	header := tar.Header{Mode: int64(bits)}
	return header.FileInfo().Mode()
}

func toUnixMode(mode fs.FileMode) uint32 {
	bits := uint32(mode.Perm())
	for flag, bit := range map[fs.FileMode]uint32{fs.ModeSetuid: unix.S_ISUID, fs.ModeSetgid: unix.S_ISGID, fs.ModeSticky: unix.S_ISVTX} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return bits
}

// copyInside copies what a directory holds into dest, where other files may
// be in the way if it is occupied.
func (c *copier) copyInside(dir *Node, dest string, occupied bool) error {
	dest, err := c.makeDir(dest)
	for i := 0; i < len(dir.Children) && err == nil; i++ {
		child := &dir.Children[i]
		name := path.Join(dest, path.Base(child.Path))
		if occupied {
			err = c.copyOver(child, name)
		} else {
			err = c.copyNode(child, name, false)
		}
	}
	return err
}

// copyOver is copyNode for a name that may be taken.
func (c *copier) copyOver(node *Node, name string) error {
	existing, found, err := c.view.Resolve(name)
	switch {
	case err != nil && node.IsDir():
		return err
	case node.IsDir() && existing.IsDir() && existing.Path != name:
		// Such as /bin, where it is a link to /usr/bin.
		return c.copyInside(node, existing.Path, true)
	case node.IsDir() && found && !existing.IsDir():
		return fmt.Errorf("cannot replace the file /%s with a directory", name)
	case !node.IsDir() && existing.IsDir() && existing.Path == name:
		return fmt.Errorf("cannot replace the directory /%s with a file", name)
	}
	return c.copyNode(node, name, found)
}

func (c *copier) copyNode(node *Node, name string, occupied bool) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	if node.HasLinks {
		if first, ok := c.copied[node.Stamp]; ok {
			return c.link(name, first)
		}
		c.copied[node.Stamp] = name
	}
	e, err := node.entry(!c.From.Context)
	if err != nil {
		return err
	}
	c.adjust(&e)
	if err := c.put(name, e, func(fd int) error { return c.fill(fd, node) }); err != nil || !node.IsDir() {
		return err
	}
	return c.copyInside(node, name, occupied)
}

// fill lets the kernel copy, which shares the blocks where the filesystem can.
func (c *copier) fill(fd int, node *Node) error {
	source, err := node.open()
	if err != nil {
		return err
	}
	defer unix.Close(source)
	for offset := int64(0); offset < node.Stamp.Size && c.ctx.Err() == nil; {
		size, err := portable.CopyRange(source, fd, &offset, int(min(node.Stamp.Size-offset, 64<<20)))
		if err != nil || size == 0 {
			if _, err := unix.Seek(source, offset, io.SeekStart); err != nil {
				return err
			}
			return c.from(descriptor(source))(fd)
		}
	}
	return c.ctx.Err()
}

// extractIfArchive goes by a file's content, never its name, as Docker does.
func (c *copier) extractIfArchive(node *Node, dest string) (bool, error) {
	if !c.Extract || !node.IsRegular() {
		return false, nil
	}
	file, err := node.Open()
	if err != nil {
		return false, err
	}
	defer file.Close()
	defer context.AfterFunc(c.ctx, func() { _ = file.Close() })()
	plain, err := Decompress(file)
	if err != nil {
		return false, c.ctx.Err()
	}
	defer plain.Close()
	isArchive := false
	err = eachEntry(plain, func(name string, header *tar.Header, content io.Reader) error {
		isArchive = true
		if _, err := c.makeDir(dest); err != nil {
			return err
		}
		return c.extract(dest, name, header, content, c.adjust)
	})
	if err != nil && (isArchive || errors.Is(err, errOutside)) {
		return true, fmt.Errorf("unpack %s: %w", node.Path, err)
	}
	return isArchive, c.ctx.Err()
}
