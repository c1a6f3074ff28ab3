package build

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/patternmatcher/ignorefile"

	"paddock/internal/image"
	"paddock/internal/image/layer"
	"paddock/internal/image/textfile"
)

// A buildContext is the folder that COPY reads, less what it ignores.
type buildContext struct {
	store  *image.Store
	source layer.Source
	view   *layer.View
}

func openFolder(store *image.Store, source layer.Source) (*buildContext, error) {
	view, err := source.Open()
	if err != nil {
		return nil, err
	}
	return &buildContext{store, source, view}, nil
}

func (b *builder) openContext() (_ *buildContext, err error) {
	if b.context != nil {
		return b.context, nil
	}
	ignore, err := readIgnoreFile(filepath.Split(b.Dockerfile + ".dockerignore"))
	if errors.Is(err, fs.ErrNotExist) {
		ignore, err = readIgnoreFile(b.Context, ".dockerignore")
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		b.context, err = openFolder(b.store, layer.Source{Dirs: []string{b.Context}, Ignore: ignore, Context: true})
	}
	return b.context, err
}

// readIgnoreFile follows no link out of dir.
func readIgnoreFile(dir, name string) ([]string, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	text, err := textfile.From(root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0))
	if err != nil {
		return nil, err
	}
	return ignorefile.ReadAll(bytes.NewReader(text))
}

// digest stands for the names, modes and contents that patterns select.
func (c *buildContext) digest(patterns []string) (string, error) {
	index := newIndex(c.store.ContextIndex(image.Key(c.source.Dirs[0], image.Key(patterns...))))
	matches, err := c.view.Select(patterns)
	var missing *fs.PathError
	if errors.Is(err, fs.ErrNotExist) && errors.As(err, &missing) {
		hint := ""
		if len(c.source.Ignore) > 0 {
			hint = ", or .dockerignore leaves it out"
		}
		return "", fmt.Errorf("%s is not in the context %s%s", missing.Path, c.source.Dirs[0], hint)
	} else if err != nil {
		return "", err
	}
	return index.digest(matches)
}

// stagedImage lets FROM name a staged image. People change those in place, so
// its ID is the digest of its files.
func (b *builder) stagedImage(name string) (staged image.Image, found bool, err error) {
	if strings.ContainsAny(name, "/:@") {
		return staged, false, nil
	}
	if staged, found, err = b.store.Staged(name); !found || err != nil {
		return staged, found, err
	}
	files, err := openFolder(b.store, layer.Source{Dirs: staged.Layers})
	if err != nil {
		return staged, true, err
	}
	defer files.view.Close()
	digest, err := files.digest([]string{"."})
	staged.ID = image.Key(staged.ID, digest)
	return staged, true, err
}
