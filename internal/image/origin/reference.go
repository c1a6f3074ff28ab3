// Package origin reads images from where other tools keep them: registries,
// archives, OCI folders and a Docker daemon.
package origin

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// A Kind is a sort of origin. All but Registry are also a reference's prefix.
type Kind string

const (
	Registry      Kind = "registry"
	DockerArchive Kind = "docker-archive"
	DockerDaemon  Kind = "docker-daemon"
	OCI           Kind = "oci"
	OCIArchive    Kind = "oci-archive"
)

// A Reference names an image in an origin.
type Reference struct {
	Kind Kind
	Path string // of an archive or a folder; make it absolute before use
	Name string // in full for a registry; optional beside a Path
}

// Parse reads NAME[:TAG][@DIGEST], docker-daemon:NAME, or KIND:PATH[:NAME].
func Parse(text string) (Reference, error) {
	prefix, rest, found := strings.Cut(text, ":")
	switch kind := Kind(prefix); {
	case found && (kind == DockerArchive || kind == OCI || kind == OCIArchive):
		path, name, _ := strings.Cut(rest, ":")
		if path == "" {
			return Reference{}, fmt.Errorf("image %q lacks a path after the colon", text)
		}
		return Reference{kind, path, name}, nil
	case found && kind == DockerDaemon:
		if _, err := ParseRegistry(rest); err != nil {
			return Reference{}, err
		}
		return Reference{Kind: kind, Name: rest}, nil
	}
	return ParseRegistry(strings.TrimPrefix(text, "docker://"))
}

// ParseRegistry reads NAME[:TAG][@DIGEST], with Docker's defaults.
func ParseRegistry(text string) (Reference, error) {
	parsed, err := name.ParseReference(text)
	// A colon that leads nowhere is a lost tag or port, or a URL's.
	if err != nil || strings.HasPrefix(text, "-") || strings.Contains(text+"/", ":/") || !cleanRepository(parsed.Context().RepositoryStr()) {
		return Reference{}, fmt.Errorf("%q is no image reference: write [HOST/]NAME[:TAG][@sha256:DIGEST] with NAME in lower case, as in debian:12", text)
	}
	return Reference{Kind: Registry, Name: parsed.Name()}, nil
}

// cleanRepository keeps a name from steering a request to another path.
func cleanRepository(repository string) bool {
	for part := range strings.SplitSeq(repository, "/") {
		if part == "" || part[0] == '.' {
			return false
		}
	}
	return true
}

// String spells the reference as people do.
func (r Reference) String() string {
	if r.Kind == Registry {
		if short, ok := strings.CutPrefix(r.Name, name.DefaultRegistry+"/"); ok {
			return strings.TrimPrefix(short, "library/")
		}
		return r.Name
	}
	text := string(r.Kind)
	for _, part := range []string{r.Path, r.Name} {
		if part != "" {
			text += ":" + part
		}
	}
	return text
}

// Pinned reports whether the reference can only ever mean one image.
func (r Reference) Pinned() bool { return r.Kind == Registry && strings.Contains(r.Name, "@") }

// FeatureType is the Type of a dev container's Feature.
const FeatureType = "application/vnd.devcontainers"

// An Image is ready to be read from its origin.
type Image struct {
	// Type is the media type of its Config, which tells an image from other artifacts.
	Type   string
	Config []byte
	Layers []Blob
	Close  func()
}

// A Blob is one layer's archive.
type Blob struct {
	Size int64
	// Open gives a reader that fails at its end if the content is not as promised.
	Open func(ctx context.Context) (io.ReadCloser, error)
}

// Open finds the image for this machine. It may keep files in scratch.
// Note is told when a registry keeps us waiting.
func (r Reference) Open(ctx context.Context, scratch string, note func(line string)) (*Image, error) {
	switch r.Kind {
	case Registry:
		return openRegistry(ctx, r.Name, note)
	case DockerDaemon:
		return openDaemon(ctx, r.Name, scratch)
	case OCI:
		return layoutImage(ctx, func(file string) (io.ReadCloser, error) { return os.OpenInRoot(r.Path, file) }, r.Name)
	}
	return openArchive(ctx, r, scratch)
}

// Version returns a text that changes whenever a local origin does. It is
// empty for a registry, which is asked only on request.
func (r Reference) Version(ctx context.Context) (string, error) {
	switch r.Kind {
	case Registry:
		return "", nil
	case DockerDaemon:
		return docker(ctx, "image", "inspect", "--format", "{{.Id}}", r.Name)
	case OCI:
		return fileVersion(r.Path + "/" + indexFile)
	}
	return fileVersion(r.Path)
}
