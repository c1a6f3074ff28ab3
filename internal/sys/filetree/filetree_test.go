package filetree

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestCopyKeepsModesTimesLinksAndHoles(t *testing.T) {
	from, to := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	then := time.Unix(1e9, 5)
	check(t, os.MkdirAll(from+"/a/b", 0o750), os.WriteFile(from+"/a/b/run", []byte("text"), 0o700),
		os.Chmod(from+"/a/b/run", os.ModeSetuid|0o775), os.Chtimes(from+"/a/b/run", then, then),
		os.Symlink("/etc", from+"/link"), unix.Mkfifo(from+"/pipe", 0o600), os.WriteFile(from+"/skipped", nil, 0o600),
		os.WriteFile(from+"/holes", []byte("head"), 0o600), os.Truncate(from+"/holes", 1<<30))
	check(t, Copier{Skip: func(path string) bool { return path == "skipped" }}.Tree(t.Context(), from, to))

	if info, err := os.Stat(to + "/a/b/run"); err != nil || info.Mode() != 0o775 || !info.ModTime().Equal(then) || info.Size() != 4 {
		t.Errorf("the file: %v, %v", info, err)
	}
	if info, err := os.Stat(to + "/a/b"); err != nil || info.Mode().Perm() != 0o750 {
		t.Errorf("the folder: %v, %v", info, err)
	}
	if target, _ := os.Readlink(to + "/link"); target != "/etc" {
		t.Errorf("the link leads to %q", target)
	}
	if info, err := os.Stat(to + "/holes"); err != nil || info.Size() != 1<<30 || Size(to) > 1<<20 {
		t.Errorf("the sparse file: %v, %v, %d bytes on disk", info, err, Size(to))
	}
	if names, _ := os.ReadDir(to); len(names) != 3 {
		t.Errorf("copied %v", names)
	}
}

func TestNothingIsReachedThroughALink(t *testing.T) {
	root, outside := t.TempDir()+"/tree", t.TempDir()
	check(t, os.Mkdir(root, 0o700), os.WriteFile(outside+"/file", nil, 0o600), os.Symlink(outside, root+"/link"),
		unix.Mkfifo(root+"/pipe", 0o600))
	check(t, Walk(root, func(d *Dir) error {
		for _, path := range []string{"link/file", "../tree/link/file", "pipe"} {
			if _, _, err := d.ReadFile(path, 10); err == nil {
				t.Errorf("read %s", path)
			}
		}
		if _, err := d.makeSub("link/new"); err == nil {
			t.Error("made a folder outside")
		}
		return nil
	}), Remove(root))
	if left, _ := os.ReadDir(outside); len(left) != 1 {
		t.Errorf("outside holds %v", left)
	}
	if _, err := os.Lstat(root); err == nil {
		t.Error("the tree is still there")
	}
}
