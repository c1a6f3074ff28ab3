package layout

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	conditions = regexp.MustCompile(`^(\[[^\]]*\] *)+`)
	// Almost any fault ends with 1, 2 or Git's 128. Another status says which failure it was.
	expectsFailure = regexp.MustCompile(`^(! |status (1|2|128) )`)
	// These commands of a script start no program, so their failure has only one cause.
	isAssertion = regexp.MustCompile(`^! (stdout|stderr|exists|grep|cmp|cmpenv|eventually) `)
	// The script itself ends a program in the background.
	inBackground = regexp.MustCompile(` &(\w+&)?$`)
	// A program such as grep says no by saying nothing.
	checksMessage = regexp.MustCompile(`^(std(out|err) |cmp(env)? std(out|err) |! stderr \.$)`)
	staysOnOutput = regexp.MustCompile(`^(! std(out|err) |#)`)
)

// A failure that is accepted for any reason hides a test that no longer reaches its guard.
func TestExpectedFailuresCheckTheirMessage(t *testing.T) {
	checked := 0
	for name, lines := range scripts(t) {
		for i, line := range lines {
			if !expectsFailure.MatchString(line) || isAssertion.MatchString(line) || inBackground.MatchString(line) {
				continue
			}
			checked++
			if !messageIsChecked(lines[i+1:]) {
				t.Errorf("test/%s:%d accepts any error: follow it with a check of stderr", name, i+1)
			}
			if strings.Contains(line, " && ") {
				t.Errorf("test/%s:%d passes when either side of && fails: expect one failure to a line", name, i+1)
			}
		}
	}
	if checked == 0 {
		t.Error("found no expected failure")
	}
}

func messageIsChecked(following []string) bool {
	for _, line := range following {
		if checksMessage.MatchString(line) {
			return true
		}
		if !staysOnOutput.MatchString(line) {
			return false
		}
	}
	return false
}

// scripts returns the commands of each test script, without their conditions.
func scripts(t *testing.T) map[string][]string {
	tests, found := os.DirFS(".."), map[string][]string{}
	err := fs.WalkDir(tests, ".", func(name string, _ fs.DirEntry, err error) error {
		if extension := path.Ext(name); err != nil || (extension != ".txt" && extension != ".txtar") {
			return err
		}
		text, err := fs.ReadFile(tests, name)
		commands, _, _ := strings.Cut(string(text), "\n-- ")
		for line := range strings.SplitSeq(commands, "\n") {
			found[name] = append(found[name], conditions.ReplaceAllString(line, ""))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}
