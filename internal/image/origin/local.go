package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/filestamp"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"
)

const indexFile = "index.json"

func fileVersion(file string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(file, &stat); err != nil {
		return "", &fs.PathError{Op: "read", Path: file, Err: err}
	}
	return fmt.Sprint(filestamp.Of(&stat)), nil
}

// A layout opens the files of an OCI image layout.
type layout func(name string) (io.ReadCloser, error)

func (open layout) manifest(_ context.Context, digest string) (io.ReadCloser, error) {
	return open(path.Join("blobs", strings.Replace(digest, ":", "/", 1)))
}

func (open layout) blob(ctx context.Context, digest v1.Hash) (io.ReadCloser, error) {
	return open.manifest(ctx, digest.String())
}

func (open layout) image(ctx context.Context, name string) (*Image, error) {
	index, err := parseDocument[document](readDocument(open(indexFile)))
	if err != nil {
		return nil, err
	}
	nameOf := func(m v1.Descriptor) string { return m.Annotations["org.opencontainers.image.ref.name"] }
	var names []string
	for _, m := range index.Manifests {
		if nameOf(m) != "" && !slices.Contains(names, nameOf(m)) {
			names = append(names, nameOf(m))
		}
	}
	if name != "" {
		index.Manifests = slices.DeleteFunc(index.Manifests, func(m v1.Descriptor) bool { return nameOf(m) != name })
	}
	if len(index.Manifests) == 0 || (name == "" && len(names) > 1) {
		return nil, whichImage(names)
	}
	return follow(ctx, open, index)
}

func whichImage(names []string) error {
	if len(names) == 0 {
		return errors.New("it holds no image with a name")
	}
	return fmt.Errorf("name one of its images after the path and a colon: %s", strings.Join(names, ", "))
}

func openFolder(ctx context.Context, dir, name string) (*Image, error) {
	return layout(func(file string) (io.ReadCloser, error) { return os.OpenInRoot(dir, file) }).image(ctx, name)
}

func openDaemon(ctx context.Context, name, scratch string) (*Image, error) {
	saved := filepath.Join(scratch, "saved.tar")
	if _, err := docker(ctx, "image", "save", "--output", saved, name); err != nil {
		return nil, err
	}
	return openArchive(ctx, Reference{Kind: DockerArchive, Path: saved}, scratch)
}

// docker runs the user's own client, so that its contexts and keys apply.
func docker(ctx context.Context, args ...string) (string, error) {
	output, err := exec.CommandContext(ctx, "docker", args...).Output()
	var exit *exec.ExitError
	if errors.As(err, &exit) {
		return "", fmt.Errorf("docker %s: %s", strings.Join(args[:2], " "), strings.TrimSpace(string(exit.Stderr)))
	}
	return strings.TrimSpace(string(output)), err
}
