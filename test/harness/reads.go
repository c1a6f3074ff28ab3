package harness

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// mayBeWritten matches what a command that only reads may still write: temporary
// files, caches, and the files that exist to be locked.
var mayBeWritten = regexp.MustCompile(`^/\.tmp/|/\.dabs/(cache|stand-ins)(/|$)|/\.dabs/(store|store/lock|reviews)$`)

// reads is the script command that runs a program, and fails if that has changed
// any file under $WORK, which holds the home, the state and the repositories.
func reads(ts *testscript.TestScript, negate bool, args []string) {
	before := describeFiles(ts)
	Exec(ts, negate, args[0], args[1:]...)
	after := describeFiles(ts)
	var changes []string
	for name, was := range before {
		if after[name] != was {
			changes = append(changes, fmt.Sprintf("%s was %q, and is %q", name, was, after[name]))
		}
	}
	for name := range after {
		if before[name] == "" {
			changes = append(changes, name+" is new")
		}
	}
	if slices.Sort(changes); len(changes) > 0 {
		ts.Fatalf("a command that should only read has changed files:\n%s", strings.Join(changes, "\n"))
	}
}

func describeFiles(ts *testscript.TestScript) map[string]string {
	root, files := ts.Getenv("WORK"), map[string]string{}
	// What cannot be read, such as an overlay's work folder, counts by its mode alone.
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, _ error) error {
		name := strings.TrimPrefix(path, root)
		if info == nil || mayBeWritten.MatchString(name) {
			return nil
		}
		files[name] = info.Mode().String()
		// Git touches an object when it meets it again, and an object's name is its content.
		if info.Mode().IsRegular() && !strings.Contains(name, "/objects/") {
			content, _ := os.ReadFile(path)
			files[name] += fmt.Sprintf(" %d %.4x", info.ModTime().UnixNano(), sha256.Sum256(content))
		}
		return nil
	})
	return files
}
