// Package feature installs a dev container's Features: it fetches them, puts them
// in order, and writes a Dockerfile that adds them to an image.
//
// A Feature's files are never unpacked on the host. They stay an archive, which the build adds.
package feature

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"paddock/internal/image"
	"paddock/internal/image/devcontainer"
	"paddock/internal/sys/state"
)

// A Request is the Features of one dev container.
type Request struct {
	Container *devcontainer.Container
	// Within is the folder that local Features must lie in.
	Within string
}

// A Set is Features in the order of their installation.
type Set struct {
	store    *image.Store
	file     string // the devcontainer.json
	features []*feature
}

// A feature is one Feature with one choice of options.
type feature struct {
	devcontainer.FeatureUse
	reference
	*contents
	needs []*feature
}

// Check refuses a Feature that is written wrongly, or whose folder is of no use. It asks no server.
func (r Request) Check() error {
	_, err := r.localFeatures()
	return err
}

// LocalFiles lists the files of the Features that lie in folders, with their change times.
func (r Request) LocalFiles() map[string]int64 {
	files := map[string]int64{}
	features, _ := r.localFeatures() // Check reports that
	for _, f := range features {
		maps.Copy(files, f.changed)
	}
	return files
}

func (r Request) localFeatures() ([]*feature, error) {
	c := collector{Request: r, fetch: func(reference) (*contents, error) { return nil, nil }}
	return c.collect()
}

// Fetch gets the Features, and those that they depend on. A server is asked only for what the store
// lacks, or if again is set. The store must stay open for as long as the result is used.
func (r Request) Fetch(ctx context.Context, store *image.Store, again bool) (*Set, error) {
	c := collector{Request: r, fetch: func(ref reference) (*contents, error) { return download(ctx, store, ref, again) }}
	features, err := c.collect()
	if err != nil {
		return nil, err
	}
	if features, err = inOrder(features, r.Container.InstallOrder, r.dir()); err != nil {
		return nil, fmt.Errorf("%s: %w", r.Container.File, err)
	}
	return &Set{store: store, file: r.Container.File, features: features}, nil
}

// dir is where the paths of local Features start.
func (r Request) dir() string { return filepath.Dir(r.Container.File) }

// Settings are those of each Feature. A nil Set has none.
func (s *Set) Settings() (all []*devcontainer.Feature) {
	if s == nil {
		return nil
	}
	for _, f := range s.features {
		all = append(all, f.Feature)
	}
	return all
}

// A collector follows dependsOn.
type collector struct {
	Request
	// fetch gets a Feature from a server. It gives nil for one that is to be left out.
	fetch    func(reference) (*contents, error)
	features []*feature
}

func (c *collector) collect() ([]*feature, error) {
	for _, use := range c.Container.Features {
		if _, err := c.add(use, true); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Container.File, err)
		}
	}
	return c.features, nil
}

func (c *collector) add(use devcontainer.FeatureUse, mayBeLocal bool) (*feature, error) {
	f, err := c.open(use, mayBeLocal)
	if err != nil {
		return nil, fmt.Errorf("the Feature %s: %w", use.ID, err)
	} else if f.contents == nil {
		return nil, nil
	}
	if i := slices.IndexFunc(c.features, f.isSame); i >= 0 {
		return c.features[i], nil
	}
	if len(c.features) == devcontainer.MostFeatures {
		return nil, fmt.Errorf("it needs more than the limit of %d Features", devcontainer.MostFeatures)
	}
	c.features = append(c.features, f)
	for _, dependency := range f.DependsOn {
		needed, err := c.add(dependency, f.folder != "")
		if err != nil {
			return nil, fmt.Errorf("the Feature %s depends on %w", use.ID, err)
		}
		f.needs = append(f.needs, needed)
	}
	return f, nil
}

func (c *collector) open(use devcontainer.FeatureUse, mayBeLocal bool) (f *feature, err error) {
	f = &feature{FeatureUse: use}
	f.reference, err = parseReference(use.ID, c.dir())
	switch {
	case err != nil:
	case f.folder == "":
		f.contents, err = c.fetch(f.reference)
	case !mayBeLocal:
		err = errors.New("a Feature from a server cannot name a folder of this machine")
	case !state.Within(f.folder, c.Within):
		err = fmt.Errorf("it lies outside %s: move it there", c.Within)
	default:
		f.contents, err = readFolder(c.Within, f.folder)
	}
	if errors.Is(err, os.ErrNotExist) && f.folder != "" {
		err = fmt.Errorf("there is no folder %s", f.folder)
	}
	if err != nil || f.contents == nil {
		return f, err
	}
	if f.Feature, err = devcontainer.ReadFeature(use.ID, f.Description); err != nil {
		return nil, fmt.Errorf("%s: %w", descriptionName, err)
	}
	return f, nil
}

// isSame reports whether installing one of the two does for both.
func (f *feature) isSame(other *feature) bool {
	return f.Digest == other.Digest && maps.Equal(f.values(), other.values())
}

// values are the options with their defaults.
func (f *feature) values() map[string]string {
	values := maps.Clone(f.Defaults)
	maps.Copy(values, f.Options)
	return values
}
