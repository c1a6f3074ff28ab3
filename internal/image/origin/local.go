package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"paddock/internal/sys/filestamp"
)

const indexFile = "index.json"

func fileVersion(file string) (string, error) {
	var stat unix.Stat_t
	if err := unix.Stat(file, &stat); err != nil {
		return "", &fs.PathError{Op: "read", Path: file, Err: err}
	}
	return fmt.Sprint(filestamp.Of(&stat)), nil
}

// layoutImage reads an OCI image layout, whose files open gives.
func layoutImage(ctx context.Context, open func(file string) (io.ReadCloser, error), name string) (*Image, error) {
	index, err := parseDocument[document](open(indexFile))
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
	byDigest := func(_ context.Context, _, digest string) (io.ReadCloser, error) {
		return open(path.Join("blobs", strings.Replace(digest, ":", "/", 1)))
	}
	return follow(ctx, byDigest, index)
}

func whichImage(names []string) error {
	if len(names) == 0 {
		return errors.New("it holds no image with a name")
	}
	return fmt.Errorf("name one of its images after the path and a colon: %s", strings.Join(names, ", "))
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
