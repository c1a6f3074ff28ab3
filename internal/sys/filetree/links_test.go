package filetree

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A link that was resolved otherwise than the kernel would show one file and run another.
func TestFollowLinksEndsWhereTheKernelDoes(t *testing.T) {
	top := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(top, "")
		if err == nil {
			err = os.MkdirAll(dir+"/a/b", 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
		path := func(label string) string {
			return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "x", "y", ".", ".."}), 1, 3).Draw(t, label), "/")
		}
		for _, link := range []string{"/x", "/a/y", "/a/b/x"} {
			if err := os.Symlink(rapid.SampledFrom([]string{"", dir + "/"}).Draw(t, "start")+path("target"), dir+link); err != nil {
				t.Fatal(err)
			}
		}
		given := dir + "/" + path("path")
		got, gotErr := FollowLinks(given, func(_, _ string) error { return nil })
		want, wantErr := filepath.EvalSymlinks(given)
		if got != want || (gotErr == nil) != (wantErr == nil) {
			t.Fatalf("%s leads to %q (%v), want %q (%v)", given, got, gotErr, want, wantErr)
		}
	})
}
