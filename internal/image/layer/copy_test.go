package layer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCopy(t *testing.T) {
	image := layerOf(t, "usr/bin/old=0", "bin->usr/bin", "file=0")
	context := layerOf(t, "a.txt=1", "b.txt=2", "root/bin/new=3", "to-a->/a.txt", "out->/etc/passwd", "clash/file/x=4", "clash2/usr=5", "secret=6")
	must(t, os.WriteFile(filepath.Join(context, "t.tar"), archiveOf(t, "in/x=7"), 0o644))
	must(t, os.WriteFile(filepath.Join(context, "bad.tar"), archiveOf(t, "../x=7"), 0o644))
	for _, c := range []struct{ from, to, want string }{
		{"a.txt", "/new", "[new=1]"},
		{"a.txt", "/new/", "[new/ new/a.txt=1]"},
		{"*.txt", "/bin", "[usr/ usr/bin/ usr/bin/a.txt=1 usr/bin/b.txt=2]"},
		{"root", "/", "[usr/ usr/bin/ usr/bin/new=3]"},
		{"r*/b*/n*", "/", "[new=3]"},
		{"to-a", "/", "[to-a=1]"},
		{"../../a.txt", "/", "[a.txt=1]"},
		{"none*", "/", "[]"},
		{"t.tar", "/x", "[x/ x/in/ x/in/x=7]"},
		{"bad.tar", "/x", "points outside"},
		{"out", "/", "does not exist"},
		{"secret", "/", "does not exist"},
		{"*.txt", "/new", "several files"},
		{"a.txt", "/file/x", "not a directory"},
		{"clash", "/", "cannot replace the file /file"},
		{"clash2", "/", "cannot replace the directory /usr"},
	} {
		dir := filepath.Join(t.TempDir(), "fs")
		err := Change{Dir: dir, Below: []string{image}, From: Source{Dirs: []string{context}, Ignore: []string{"secret"}, Context: true},
			Patterns: []string{c.from}, Dest: c.to, Extract: true}.apply(t.Context())
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(listing(t, []string{dir}, nil))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s to %s: got %s, want %s", c.from, c.to, got, c.want)
		}
	}
}
