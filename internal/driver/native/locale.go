//go:build linux

package native

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"

	"paddock/internal/driver"
	"paddock/internal/guest/rootfs"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/locale"
	"paddock/internal/sys/wire"
)

// addLocale gives the box the host's time zone. A build gets nothing, so that
// its image is the same wherever it is made.
func (p *bootConfig) addLocale(spec driver.Spec) {
	if spec.Image.Host {
		// It has the host's own data and /etc/localtime.
		p.Env = append(wire.Texts(locale.DataEnv()), p.Env...)
	}
	if spec.Image.Host || spec.Image.Exact {
		return
	}
	p.FitsLocale = true
	if zone, found := locale.ZoneIn(spec.Env); found {
		p.Zones = append(p.Zones, zone)
	}
	zone, found := locale.SystemZone()
	if !found {
		return
	}
	data := zone.Path()
	if zone.Rule() == "UTC0" {
		// Programs fall back on UTC by themselves, so the image's /usr can stay as it is.
		data = filepath.Join("/etc/zoneinfo", cmp.Or(zone.Name, "UTC"))
	} else {
		p.Zones = append(p.Zones, zone)
	}
	// Init would write the data to disk in an image that lacks it. In a scaffold it costs less.
	p.Below = append(p.Below, rootfs.File(data, string(zone.Data)))
	p.Above = append(p.Above, rootfs.Link("/etc/localtime", data))
	if zone.Name != "" {
		p.Above = append(p.Above, rootfs.File("/etc/timezone", zone.Name+"\n"))
	}
}

// neutralLocaleFor returns the host's locale.Neutral, for an image that has glibc and no locale.
func neutralLocaleFor(root imageRoot) (files []authority.Edit) {
	exists := func(path string) bool {
		dir, _ := securejoin.SecureJoinVFS("/", filepath.Dir(path), root)
		_, err := root.Lstat(filepath.Join(dir, filepath.Base(path)))
		return err == nil
	}
	folders := locale.Spellings(locale.Neutral)
	for i, name := range folders {
		folders[i] = filepath.Join(locale.Dir, name)
	}
	if !slices.ContainsFunc(locale.GlibcLoaders(), exists) || slices.ContainsFunc(folders, exists) || exists(locale.Archive) {
		return nil
	}
	target, err := securejoin.SecureJoinVFS("/", folders[0], root)
	for _, folder := range folders {
		_ = fs.WalkDir(os.DirFS(folder), ".", func(name string, _ fs.DirEntry, _ error) error {
			if content := authority.ReadStore(filepath.Join(folder, name)); content != nil && err == nil {
				files = append(files, authority.Edit{Path: filepath.Join(target, name), Content: content})
			}
			return nil
		})
	}
	return files
}
