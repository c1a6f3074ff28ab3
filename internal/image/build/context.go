package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/moby/patternmatcher/ignorefile"

	"paddock/internal/image"
	"paddock/internal/image/layer"
	"paddock/internal/sys/textfile"
)

// contextFolder is what COPY reads, less what it ignores.
func (b *builder) contextFolder() (layer.Source, error) {
	ignore, err := readIgnoreFile(filepath.Split(b.Dockerfile + ".dockerignore"))
	if errors.Is(err, fs.ErrNotExist) {
		ignore, err = readIgnoreFile(b.Context, ".dockerignore")
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return layer.Source{Dirs: []string{b.Context}, Ignore: ignore, Context: true}, err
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

func (b *builder) digest(ctx context.Context, folder layer.Source, patterns []string) (string, error) {
	key := image.Key(folder.Dirs[0], image.Key(folder.Ignore...), image.Key(patterns...), image.KeyOf(folder.Filter))
	defer time.AfterFunc(time.Second, func() {
		b.store.Progress.Note("reading the files in " + folder.Dirs[0] + "; .dockerignore can leave some out")
	}).Stop()
	digest, err := digestOf(ctx, folder, patterns, b.store.ContextIndex(key))
	var missing *fs.PathError
	if !errors.Is(err, fs.ErrNotExist) || !errors.As(err, &missing) {
		return digest, err
	}
	hint := ""
	if len(folder.Ignore) > 0 {
		hint = ", or .dockerignore leaves it out"
	}
	return "", fmt.Errorf("%s is not in the context %s%s", missing.Path, folder.Dirs[0], hint)
}

// stagedImage lets FROM name a staged image. People change those in place, so
// its ID is the digest of its files.
func (b *builder) stagedImage(ctx context.Context, name string) (staged image.Image, found bool, err error) {
	if strings.ContainsAny(name, "/:@") {
		return staged, false, nil
	}
	if staged, found, err = b.store.Staged(name); !found || err != nil {
		return staged, found, err
	}
	digest, err := b.digest(ctx, layer.Source{Dirs: staged.Layers}, []string{"."})
	staged.ID = image.Key(staged.ID, digest)
	return staged, true, err
}
