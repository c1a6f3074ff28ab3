package seeds

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"paddock/internal/sys/filetree"
)

// uv has a folder of records for each package of each index. Links there lead to the unpacked wheels.
func (s *seeder) uv() {
	var lock struct {
		Package []struct {
			Name, Version string
			Source        struct{ Registry, Editable string }
		}
	}
	_ = toml.Unmarshal([]byte(s.text(s.File)), &lock) // uv will say what is wrong with it
	usual := firstFolder(os.Getenv("XDG_CACHE_HOME"), atHome(".cache")) + "/uv"
	s.from(firstFolder(os.Getenv("UV_CACHE_DIR"), usual), "uv", func(c cache) {
		wheelIndexes := slices.Concat(c.glob("wheels-v*/pypi"), c.glob("wheels-v*/index/*"))
		listIndexes := slices.Concat(c.glob("simple-v*/pypi"), c.glob("simple-v*/index/*"))
		var buildTools []string
		for _, p := range lock.Package {
			if p.Source.Editable != "" {
				buildTools = append(buildTools, s.pyproject(path.Join(p.Source.Editable, "pyproject.toml")).buildTools()...)
			}
			if p.Source.Registry != "" {
				c.copyUvWheels(wheelIndexes, normalName(p.Name), p.Version+"-")
			}
		}
		followRequirements(buildTools, func(name string) []string {
			for _, index := range listIndexes {
				c.copyRecord(index + "/" + name + ".rkyv")
			}
			return c.copyUvWheels(wheelIndexes, name, "")
		})
	})
}

// copyUvWheels takes a package's wheels whose version and tags have that start. It returns their METADATA files.
func (c cache) copyUvWheels(indexes []string, name, start string) (metadata []string) {
	for _, index := range indexes {
		folder := index + "/" + name
		for _, entry := range c.list(folder) {
			key, isDownload := strings.CutSuffix(entry.Name, ".http")
			if !isDownload || !strings.HasPrefix(key, start) {
				continue
			}
			link := folder + "/" + key
			unpacked := c.uvArchiveOf(link)
			if unpacked == "" || hasLogin(c.read(link+".http")) {
				continue
			}
			c.copyFolder(unpacked)
			c.copy(link + ".http")
			c.copyRecord(link + ".msgpack")
			c.writeLink(link, unpacked)
			for _, file := range c.globBelow(unpacked, "*.dist-info/METADATA") {
				metadata = append(metadata, string(c.read(file)))
			}
		}
	}
	return metadata
}

// uvArchiveOf returns the folder of the cache that a link stands for.
func (c cache) uvArchiveOf(link string) string {
	var target string
	_ = c.root.At(link, func(dir *filetree.Dir, name string) (err error) { // without a link, there is no archive
		target, err = dir.Readlink(name)
		return err
	})
	bucket := path.Base(path.Dir(target))
	if !strings.HasPrefix(bucket, "archive-v") {
		return ""
	}
	return path.Join(bucket, path.Base(target))
}

func (c cache) writeLink(name, to string) {
	relative, _ := filepath.Rel(path.Dir(name), to) // both are relative
	if err := os.Symlink(relative, filepath.Join(c.into, name)); !os.IsExist(err) {
		c.fail(err)
	}
}
