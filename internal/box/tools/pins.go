package tools

import (
	"path/filepath"
	"strings"

	"paddock/internal/driver/hostsystem"
	"paddock/internal/sys/filetree"
)

// largestPin is far above any file that names versions.
const largestPin = 64 << 10

// readSettings returns a file of the user's own, unless a project or a box has a hand in it.
func (r *resolver) readSettings(path string) (text string, found bool) {
	real, err := r.locate(path)
	if err != nil {
		return "", false
	}
	content, err := filetree.ReadRegular(real, largestPin)
	return string(content), err == nil
}

// addText gives the box a file, unless that holds a credential.
func (r *resolver) addText(boxPath, text string) {
	if shown, safe := hostsystem.WithoutCredentials(boxPath, []byte(text)); safe {
		r.files[boxPath] = string(shown)
	}
}

// addHomeFile gives the box's home a file of the user's.
func (r *resolver) addHomeFile(name string) {
	if text, found := r.readSettings(filepath.Join(r.Search.home, name)); found {
		r.addText("~/"+name, text)
	}
}

// addPin puts the nearest file of that name at the top of the box, where a manager finds it
// if the box's tree has none. On the host it may lie above the project, or be ignored by Git.
func (r *resolver) addPin(name string) {
	project := r.Search.Project
	if project == "" {
		return
	}
	for dir := project; dir != "/"; dir = filepath.Dir(dir) {
		if text, found := r.readPin(dir, name); found {
			r.addText("/"+name, text)
			return
		}
	}
}

// readPin follows a link only in the user's home. In the project or in /tmp, it could be anyone's.
func (r *resolver) readPin(dir, name string) (text string, found bool) {
	if r.isInUsersHome(dir) && dir != r.Search.Project {
		return r.readSettings(filepath.Join(dir, name))
	}
	r.watch(filepath.Join(dir, name))
	content, err := filetree.ReadBelow(dir, name, largestPin)
	return string(content), err == nil
}

// miseVersions keeps the tables of mise's settings that choose versions. Its others set variables and run commands.
func miseVersions(settings string) string {
	var kept strings.Builder
	keeping := false
	for line := range strings.Lines(settings) {
		if header, isHeader := strings.CutPrefix(strings.TrimSpace(line), "["); isHeader {
			table, _, _ := strings.Cut(strings.ReplaceAll(header, "]", "."), ".")
			keeping = isListed(strings.TrimSpace(table), "tools alias tool_alias settings")
		}
		if _, safe := hostsystem.WithoutCredentials("", []byte(strings.TrimLeft(line, "# \t"))); keeping && safe {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
