package layer

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"paddock/internal/sys/filestamp"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

type failer interface {
	Helper()
	Fatal(...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// header reads "dir/", "file=content", "link->target" or "name=>existing".
func header(spec string) (*tar.Header, string) {
	h := &tar.Header{Name: spec, Typeflag: tar.TypeDir, Mode: 0o755, Uid: os.Geteuid(), Gid: os.Getegid()}
	if name, target, ok := strings.Cut(spec, "->"); ok {
		h.Name, h.Linkname, h.Typeflag = name, target, tar.TypeSymlink
	} else if name, target, ok := strings.Cut(spec, "=>"); ok {
		h.Name, h.Linkname, h.Typeflag = name, target, tar.TypeLink
	} else if name, content, ok := strings.Cut(spec, "="); ok {
		h.Name, h.Size, h.Typeflag = name, int64(len(content)), tar.TypeReg
		return h, content
	}
	return h, ""
}

func archiveOf(t failer, specs ...string) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, spec := range specs {
		h, content := header(spec)
		must(t, w.WriteHeader(h))
		_, _ = io.WriteString(w, content)
	}
	must(t, w.Close())
	return archive.Bytes()
}

func layerOf(t *testing.T, specs ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "fs")
	_, err := unpack(dir, bytes.NewReader(archiveOf(t, specs...)))
	must(t, err)
	return dir
}

// listing spells a view as header reads it.
func listing(t failer, dirs, ignore []string) (specs []string) {
	view, err := Source{Dirs: dirs, Ignore: ignore}.Open()
	must(t, err)
	defer view.Close()
	root := view.Root()
	must(t, view.Load(&root))
	for node := range root.All() {
		var content strings.Builder
		must(t, node.WriteContent(&content, nil))
		switch {
		case node.IsSymlink():
			specs = append(specs, node.Path+"->"+content.String())
		case node.IsRegular():
			specs = append(specs, node.Path+"="+content.String())
		case node.Path != ".":
			specs = append(specs, node.Path+"/")
		}
	}
	return specs
}

func TestLayersMerge(t *testing.T) {
	base := []string{"a/", "a/x=1", "a/y=2", "f=3"}
	for name, c := range map[string]struct{ upper, want []string }{
		"whiteout":                {[]string{"a/.wh.x=", ".wh.f="}, []string{"a/", "a/y=2"}},
		"opaque":                  {[]string{"a/z=4", "a/.wh..wh..opq="}, []string{"a/", "a/z=4", "f=3"}},
		"whiteout, then a folder": {[]string{".wh.a=", "a/z=4"}, []string{"a/", "a/z=4", "f=3"}},
		"a folder, then whiteout": {[]string{"a/z=4", ".wh.a="}, []string{"a/", "a/z=4", "f=3"}},
		"kinds trade places":      {[]string{"a=5", "f/g=6"}, []string{"a=5", "f/", "f/g=6"}},
		"the last entry wins":     {[]string{"f/", "f/g=6", "f=7"}, []string{"a/", "a/x=1", "a/y=2", "f=7"}},
		"links stay inside":       {[]string{"l->/a", "u->../../..", "l/n=8", "u/m=9"}, []string{"a/", "a/n=8", "a/x=1", "a/y=2", "f=3", "l->/a", "m=9", "u->../../.."}},
	} {
		if got := listing(t, []string{layerOf(t, base...), layerOf(t, c.upper...)}, nil); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNoEntryLandsOutsideItsLayer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		top, err := os.MkdirTemp("", "layer")
		must(t, err)
		defer os.RemoveAll(top)
		outside := filepath.Join(top, "outside")
		must(t, os.Mkdir(outside, 0o700))
		must(t, os.WriteFile(filepath.Join(outside, "b"), []byte("mine"), 0o600))
		stamps := func() (all []filestamp.Stamp) {
			for _, name := range []string{outside, outside + "/b"} {
				var stat unix.Stat_t
				must(t, unix.Lstat(name, &stat))
				all = append(all, filestamp.Of(&stat))
			}
			return all
		}
		before := stamps()
		name := rapid.SampledFrom([]string{"a", "b", "a/b", "a/a/b", "b/a", "a/.wh.b", "a/.wh..wh..opq", ".wh...", "../outside/b", outside + "/b"})
		target := rapid.SampledFrom([]string{"..", "../outside", "../outside/b", outside, outside + "/b", "a", "a/b", "b", "/"})
		specs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
			rest := rapid.SampledFrom([]string{"/", "=theirs", "->", "->", "=>"}).Draw(t, "kind")
			if strings.HasSuffix(rest, ">") {
				rest += target.Draw(t, "target")
			}
			return name.Draw(t, "name") + rest
		}), 1, 6).Draw(t, "entries")
		_, _ = unpack(filepath.Join(top, "fs"), bytes.NewReader(archiveOf(t, specs...)))
		if entries, _ := os.ReadDir(top); len(entries) != 2 || !slices.Equal(before, stamps()) {
			t.Fatalf("%q changed something outside the layer", specs)
		}
	})
}

// Merging layers must show what the stack of them showed.
func TestMergedLayersLookTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		top, err := os.MkdirTemp("", "layer")
		must(t, err)
		defer os.RemoveAll(top)
		model := map[string]string{}
		drop := func(name string) {
			maps.DeleteFunc(model, func(other, _ string) bool { return other == name || strings.HasPrefix(other, name+"/") })
		}
		var dirs []string
		for i := range rapid.IntRange(1, 6).Draw(t, "layers") {
			name := path.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 1, 3).Draw(t, "name")...)
			for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
				model[dir] = dir + "/"
			}
			drop(name)
			spec := rapid.SampledFrom([]string{fmt.Sprint(name, "=", i), name + "/.wh..wh..opq=", path.Dir(name) + "/.wh." + path.Base(name) + "="}).Draw(t, "change")
			if strings.HasSuffix(spec, "opq=") {
				model[name] = name + "/"
			} else if !strings.Contains(spec, ".wh.") {
				model[name] = spec
			}
			dirs = append(dirs, filepath.Join(top, fmt.Sprint(i)))
			_, err := unpack(dirs[i], bytes.NewReader(archiveOf(t, spec)))
			must(t, err)
		}
		merged := filepath.Join(top, "merged")
		must(t, Change{Dir: merged, From: Source{Dirs: dirs}, Patterns: []string{"/"}, Dest: "/"}.apply(t.Context()))
		want := slices.Sorted(maps.Values(model))
		for _, stack := range [][]string{dirs, {merged}} {
			if got := slices.Sorted(slices.Values(listing(t, stack, nil))); !slices.Equal(got, want) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}

func TestAttributesSurvive(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("test/images covers owners for an ordinary user")
	}
	const capability = "\x01\x00\x00\x02\x00\x20\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	must(t, w.WriteHeader(&tar.Header{Name: "d/ping", Mode: 0o6751, Uid: 12, Gid: 34, PAXRecords: map[string]string{
		"SCHILY.xattr.security.capability": capability, "SCHILY.xattr.user.note": "hi", "SCHILY.xattr.user.overlay.redirect": "/etc"}}))
	must(t, w.WriteHeader(&tar.Header{Name: "d/again", Typeflag: tar.TypeLink, Linkname: "d/ping"}))
	must(t, w.WriteHeader(&tar.Header{Name: "d/disk", Typeflag: tar.TypeBlock, Devmajor: 8}))
	must(t, w.Close())
	unpacked, copied := filepath.Join(t.TempDir(), "fs"), filepath.Join(t.TempDir(), "fs")
	_, err := unpack(unpacked, &archive)
	must(t, err)
	must(t, Change{Dir: copied, From: Source{Dirs: []string{unpacked}}, Patterns: []string{"d"}, Dest: "/d"}.apply(t.Context()))
	for _, dir := range []string{unpacked, copied} {
		var stat unix.Stat_t
		must(t, unix.Lstat(dir+"/d/again", &stat))
		if stat.Mode != unix.S_IFREG|0o6751 || stat.Uid != 12 || stat.Gid != 34 || stat.Nlink != 2 {
			t.Errorf("mode %o, owner %d:%d, %d links", stat.Mode, stat.Uid, stat.Gid, stat.Nlink)
		}
		for name, want := range map[string]string{"security.capability": capability, "user.note": "hi", "user.overlay.redirect": ""} {
			if got, _ := readSized(func(b []byte) (int, error) { return unix.Getxattr(dir+"/d/ping", name, b) }); got != want {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
		if _, err := os.Lstat(dir + "/d/disk"); err == nil {
			t.Error("a device was made")
		}
	}
}

func TestEveryCompressionAndItsTruncation(t *testing.T) {
	plain := archiveOf(t, "big="+strings.Repeat("0123456789", chunkSize/2), "small=x")
	for name, compressor := range map[string]func(io.Writer) io.WriteCloser{
		"gzip": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"zstd": func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
		"xz":   func(w io.Writer) io.WriteCloser { x, _ := xz.NewWriter(w); return x },
	} {
		var packed bytes.Buffer
		w := compressor(&packed)
		_, _ = w.Write(plain)
		must(t, w.Close())
		digest, err := unpack(filepath.Join(t.TempDir(), "fs"), bytes.NewReader(packed.Bytes()))
		if want := fmt.Sprintf("sha256:%x", sha256.Sum256(plain)); err != nil || digest != want {
			t.Errorf("%s: got %s, %v; want %s", name, digest, err, want)
		}
		_, err = unpack(filepath.Join(t.TempDir(), "fs"), bytes.NewReader(packed.Bytes()[:packed.Len()/2]))
		if err == nil || !strings.Contains(err.Error(), "corrupt or truncated") {
			t.Errorf("half of the %s archive gave %v", name, err)
		}
	}
}
