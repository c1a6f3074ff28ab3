package tools

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/box/recipe"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// ErrMissing follows the name of a program that was not found.
var ErrMissing = errors.New("is not on your PATH")

// A Search is the user's PATH without what projects and boxes have a hand in.
type Search struct {
	// Project is the top of the project, if there is one.
	Project string
	// Folders are the rest of PATH, free of links.
	Folders []string
	// Writer names the box that could have made a file's last change, if any.
	Writer func(path string, changed int64) string

	home    string   // free of links
	foreign []string // folders from which nothing is taken
	skipped []string // the rest of PATH
}

// NewSearch reads PATH. The state's folder counts as a project, since boxes' trees are there.
func NewSearch(project, stateDir string, writer func(path string, changed int64) string) Search {
	s := Search{Writer: writer, home: state.RealPathOrSame(os.Getenv("HOME")), foreign: []string{state.RealPathOrSame(stateDir)}}
	// To work in the home directory does not make a project of all that is installed there.
	if project != "" && !state.Within(s.home, project) && !holdsSystem(project) {
		s.Project = project
		s.foreign = append(s.foreign, project)
	}
	for _, written := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(written) {
			continue
		}
		real, err := filetree.FollowLinks(written, func(link, _ string) error { return s.checkPlace(link) })
		switch {
		case filetree.Absent(err) || slices.Contains(s.Folders, real):
		case err != nil || s.checkPlace(real) != nil || s.isProjectsModules(real):
			s.skipped = append(s.skipped, written)
		default:
			s.Folders = append(s.Folders, real)
		}
	}
	return s
}

func holdsSystem(dir string) bool { return dir == "/usr" || dir == "/usr/local" || dir == "/opt" }

// IsForeign reports whether a text, such as a variable's value, mentions a project's or a box's files.
func (s Search) IsForeign(text string) bool {
	return slices.ContainsFunc(s.foreign, func(dir string) bool {
		return strings.HasSuffix(text, dir) || strings.Contains(text, dir+"/") || strings.Contains(text, dir+":")
	})
}

// checkPlace refuses a path that lies in the project, or among boxes' files.
func (s Search) checkPlace(path string) error {
	if state.WithinAny(path, s.foreign) {
		return fmt.Errorf("%s is a file of the project or of a box, which has no say in what a box gets: install the program outside", path)
	}
	return nil
}

// checkFile refuses a file or link that a project or a box wrote.
func (s Search) checkFile(path string) error {
	if err := s.checkPlace(path); err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return &fs.PathError{Op: "look at", Path: path, Err: err}
	}
	if writer := s.Writer(path, filestamp.Of(&stat).Changed); writer != "" {
		return fmt.Errorf("%s was changed while %s could write there: check it, and write or install it again", path, writer)
	}
	return nil
}

// CheckSettings refuses a file of settings that a project or a box has a hand in. It need not exist.
func (s Search) CheckSettings(path string) error {
	real, err := filetree.FollowLinks(path, func(link, _ string) error { return s.checkFile(link) })
	if err == nil {
		err = s.checkFile(real)
	}
	if filetree.Absent(err) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// isProjectsModules knows the folders that `npm run` puts on PATH, for repositories above the project too.
func (s Search) isProjectsModules(folder string) bool {
	dir, isModules := strings.CutSuffix(folder, "/node_modules/.bin")
	for ; isModules && dir != "" && !state.Within(s.home, dir); dir = filepath.Dir(dir) {
		if filetree.Exists(dir + "/.git") {
			return true
		}
	}
	return false
}

// Check refuses a list with a required tool that is not on PATH. It is quick, and reads no file.
func (s Search) Check(tools []recipe.Tool) error {
	for _, tool := range tools {
		if !IsRequired(tool) {
			continue
		}
		if _, err := s.find(tool.Name, func(string) {}); err != nil {
			return &ToolError{tool, explain(tool, err)}
		}
	}
	return nil
}

// find returns a program's path. It calls watch with each path before it looks there.
func (s Search) find(name string, watch func(path string)) (string, error) {
	for _, folder := range s.Folders {
		path := filepath.Join(folder, name)
		watch(path)
		if isProgram(path) {
			return path, nil
		}
	}
	for _, folder := range s.skipped {
		if isProgram(filepath.Join(folder, name)) {
			return "", fmt.Errorf("%w, except in %s, which is a project's", ErrMissing, folder)
		}
	}
	return "", ErrMissing
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
