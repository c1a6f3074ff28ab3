package tarball

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type failer interface{ Fatal(...any) }

func must(t failer, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func tempDir(t failer, parent string) string {
	dir, err := os.MkdirTemp(parent, "")
	must(t, err)
	return dir
}

// describe gives the mode, time and content of everything at or below root.
func describe(t failer, root string) map[string]string {
	all := map[string]string{}
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		text, notLink := os.Readlink(path)
		if notLink != nil {
			content, _ := os.ReadFile(path)
			text = fmt.Sprint(info.ModTime().Unix(), " ", string(content))
		}
		all[strings.TrimPrefix(path, root)] = fmt.Sprint(info.Mode(), " ", text)
		return nil
	}))
	return all
}

func grow(t *rapid.T, dir string, depth int) {
	name := rapid.SampledFrom([]string{"a", "b", ".hidden", "..x", "\xff \n", strings.Repeat("long", 50)})
	for _, name := range rapid.SliceOfDistinct(name, rapid.ID).Draw(t, "names") {
		path := filepath.Join(dir, name)
		mode := fs.FileMode(rapid.IntRange(0, 0o177).Draw(t, "mode")) | 0o400
		switch kind := rapid.IntRange(0, 2).Draw(t, "kind"); {
		case kind == 0:
			must(t, os.Symlink(rapid.SampledFrom([]string{"a", "../b", "nowhere"}).Draw(t, "target"), path))
			continue
		case kind == 1 && depth > 0:
			must(t, os.Mkdir(path, 0o700))
			grow(t, path, depth-1)
			mode |= 0o700
		default:
			must(t, os.WriteFile(path, rapid.SliceOf(rapid.Byte()).Draw(t, "content"), 0o600))
		}
		modified := time.Unix(rapid.Int64Range(1, 2e9).Draw(t, "time"), 0)
		must(t, os.Chtimes(path, modified, modified))
		must(t, os.Chmod(path, mode))
	}
}

func TestATreeArrivesAsItWas(t *testing.T) {
	top := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		source, destination := tempDir(t, top), tempDir(t, top)
		grow(t, source, 2)
		var stream bytes.Buffer
		must(t, Pack(&stream, source, "tree"))
		path := rapid.SampledFrom([]string{destination, destination + "/tree"}).Draw(t, "path")
		must(t, Unpack(&stream, path, false))
		if want, got := describe(t, source), describe(t, destination+"/tree"); !maps.Equal(got, want) {
			t.Fatalf("got %q\nwant %q", got, want)
		}
	})
}

func streamOf(t failer, headers ...tar.Header) *bytes.Buffer {
	var stream bytes.Buffer
	must(t, Write(&stream, func(archive *tar.Writer) error {
		for _, header := range headers {
			if header.Typeflag == tar.TypeReg {
				header.Size = int64(len("sent"))
			}
			must(t, AddFile(archive, &header, strings.NewReader("sent")))
		}
		return nil
	}))
	return &stream
}

func TestNoStreamReachesOutsideItsDestination(t *testing.T) {
	top := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir := tempDir(t, top)
		outside, inside := dir+"/outside", dir+"/inside"
		must(t, os.Mkdir(outside, 0o755))
		must(t, os.Mkdir(inside, 0o755))
		must(t, os.WriteFile(outside+"/file", []byte("private"), 0o600))
		must(t, os.Symlink(outside, inside+"/dir-link"))
		must(t, os.Symlink(outside+"/file", inside+"/file-link"))
		before := describe(t, outside)
		name := rapid.SampledFrom([]string{
			".", "..", "a", "a/file", "a/../../outside/file", "../outside", "../outside/file", outside, outside + "/file",
			"dir-link", "dir-link/file", "dir-link/new", "file-link",
		})
		header := rapid.Custom(func(t *rapid.T) tar.Header {
			return tar.Header{
				Name: name.Draw(t, "name"), Linkname: name.Draw(t, "target"), Mode: 0o7777,
				Typeflag: rapid.SampledFrom([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink, tar.TypeLink, tar.TypeFifo}).Draw(t, "type"),
			}
		})
		// Each stream may be refused, and the next one meets what it has left.
		for range 3 {
			path := rapid.SampledFrom([]string{inside, inside + "/new"}).Draw(t, "path")
			if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSymlink {
				_ = Unpack(streamOf(t, rapid.SliceOfN(header, 1, 4).Draw(t, "headers")...), path, false)
			}
		}
		if after := describe(t, outside); !maps.Equal(after, before) {
			t.Fatalf("outside was %q, and is %q", before, after)
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 2 {
			t.Fatalf("the parent holds %v", entries)
		}
		for name, text := range describe(t, inside) {
			mode, _, _ := strings.Cut(text, " ")
			if strings.ContainsAny(mode, "ugtp") || strings.HasSuffix(text, " private") || strings.Contains(name, PendingPrefix) {
				t.Fatalf("%s arrived as %s", name, text)
			}
		}
	})
}

func TestAHardLinkArrivesWithItsContent(t *testing.T) {
	path := t.TempDir() + "/renamed"
	must(t, Unpack(streamOf(t,
		tar.Header{Name: "tree/", Typeflag: tar.TypeDir, Mode: 0o755},
		tar.Header{Name: "tree/first", Typeflag: tar.TypeReg, Mode: 0o644},
		tar.Header{Name: "tree/second", Typeflag: tar.TypeLink, Linkname: "tree/first", Mode: 0o644},
	), path, false))
	if content, err := os.ReadFile(path + "/second"); string(content) != "sent" {
		t.Fatalf("got %q, %v", content, err)
	}
}
