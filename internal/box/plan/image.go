package plan

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/box/recipe"
	"paddock/internal/driver"
	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/image/origin"
	"paddock/internal/sys/portable"
	"paddock/internal/sys/state"
)

// An ImageSource is a recipe's image resolved against this machine.
type ImageSource struct {
	word         string // a bare name: see Choose
	reference    *origin.Reference
	build        *build.Request
	Devcontainer *Container

	base      string
	reads     []recipe.HostPath
	variables []string
	// links lead to the files that define the image, and a box could redirect them.
	links []string
}

func (p *Plan) resolveImage() error {
	if !p.HasBox() {
		return nil
	}
	s, written, name := &p.Image, p.Recipe.Image, p.Recipe.Name
	s.base = p.baseOr(written.Base)
	if written.Name != "" && !strings.ContainsAny(written.Name, ":/@") {
		s.word, name, written = written.Name, written.Name, written.Borrowed
	}
	switch {
	case written == nil:
		return nil
	case written.Name != "":
		return s.resolveReference(written.Name)
	case written.Devcontainer != "":
		return p.resolveContainer(name, written.Devcontainer)
	}
	return s.resolveBuild(name, written)
}

// read notes a path as the recipe wrote it, and returns it free of links.
func (s *ImageSource) read(written string) (string, error) {
	if !strings.HasPrefix(written, "~") && !strings.Contains(written, "$") {
		// Unlike a source it may climb, as a context of ".." often does.
		return s.readLiteral(written)
	}
	path, err := recipe.ExpandHostPath(written, s.base)
	if err == nil && path.Space != "" {
		err = fmt.Errorf("host path %s: an image is made before any node has spaces", written)
	}
	s.reads = append(s.reads, path)
	return path.Path, err
}

func (s *ImageSource) readLiteral(path string) (string, error) {
	path, err := state.RealPath(state.PathFrom(s.base, path))
	s.reads = append(s.reads, recipe.HostPath{Path: path})
	return path, err
}

// noteLinks notes the links of the project on the way to a path.
func (s *ImageSource) noteLinks(path string) {
	for path = state.PathFrom(s.base, path); state.Within(path, s.base) && path != s.base; path = filepath.Dir(path) {
		if _, err := os.Readlink(path); err == nil {
			s.links = append(s.links, path)
		}
	}
}

func (s *ImageSource) resolveReference(written string) error {
	reference, err := origin.Parse(written)
	if err == nil && reference.Path != "" {
		reference.Path, err = s.read(reference.Path)
	}
	s.reference = &reference
	return err
}

func (s *ImageSource) resolveBuild(name string, written *recipe.Image) (err error) {
	s.build = &build.Request{Name: name, Target: written.Target, Args: written.Args, Secrets: map[string]func() ([]byte, error){}}
	s.noteLinks(written.Dockerfile)
	if s.build.Dockerfile, err = s.read(written.Dockerfile); err != nil {
		return err
	}
	if s.build.Context, err = s.read(cmp.Or(written.Context, filepath.Dir(written.Dockerfile))); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(written.Secrets)) {
		if s.build.Secrets[id], err = s.resolveSecret(written.Secrets[id]); err != nil {
			return err
		}
	}
	return nil
}

func (s *ImageSource) resolveSecret(secret recipe.BuildSecret) (func() ([]byte, error), error) {
	if secret.File != "" {
		path, err := s.read(secret.File)
		return func() ([]byte, error) { return readBuildSecret(path) }, err
	}
	s.variables = append(s.variables, secret.Env)
	return func() ([]byte, error) {
		if value, set := os.LookupEnv(secret.Env); set {
			return []byte(value), nil
		}
		return nil, fmt.Errorf("the variable $%s is not set", secret.Env)
	}, nil
}

// readBuildSecret follows no link: one in an approved path was planted since.
func readBuildSecret(path string) ([]byte, error) {
	const largest = 1 << 20
	fd, err := portable.OpenNoLinks(path, unix.O_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	value, err := io.ReadAll(io.LimitReader(file, largest+1))
	if len(value) > largest {
		return nil, fmt.Errorf("%s is over the limit of %d MiB", path, largest>>20)
	}
	return value, err
}

// ImageUsesVariables reports whether making the image reads variables of the host.
func (p *Plan) ImageUsesVariables() bool { return len(p.Image.variables) > 0 }

// Choose decides what a bare word means: a staged image, the bundled shell, the
// image of the recipe with that name, or an image that was pulled before.
func (s ImageSource) Choose(stateDir string) (driver.ImageSource, error) {
	written := driver.ImageSource{Reference: s.reference, Build: s.build, NeedsConfig: s.Devcontainer != nil}
	if s.word == "" {
		return written, nil
	}
	if staged, isStaged, err := image.ReadStaged(stateDir, s.word); isStaged {
		return driver.ImageSource{Staged: &staged}, err
	}
	if s.word == driver.ShellImage {
		return driver.ImageSource{}, nil
	}
	if s.reference != nil || s.build != nil {
		return written, nil
	}
	if latest, err := origin.ParseRegistry(s.word); err == nil && image.WasPulled(stateDir, latest) {
		return driver.ImageSource{Reference: &latest}, nil
	}
	return written, fmt.Errorf("no image %q: to pull it, add a tag, as in %[1]s:latest; or use %s, or stage one at %s",
		s.word, driver.ShellImage, filepath.Join(stateDir, "images", s.word, "rootfs"))
}

// Check refuses an image that cannot be made from what is on this machine.
func (s ImageSource) Check(stateDir string) error {
	source, err := s.Choose(stateDir)
	if err != nil {
		return err
	}
	if err := s.Devcontainer.check(); err != nil {
		return err
	}
	return checkBuild(source)
}

func checkBuild(source driver.ImageSource) error {
	if source.Build == nil {
		return nil
	}
	if info, err := os.Stat(source.Build.Dockerfile); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("there is no Dockerfile at %s", source.Build.Dockerfile)
	}
	if info, err := os.Stat(source.Build.Context); err != nil || !info.IsDir() {
		return fmt.Errorf("the context %s is not a folder", source.Build.Context)
	}
	return nil
}
