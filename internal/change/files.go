package change

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"paddock/internal/git"
)

// sampleSize is as much of a file as Git looks at to call it binary.
const sampleSize = 8000

// A File is one that the change adds, deletes, modifies or renames.
type File struct {
	Path    string `json:"path"`
	OldPath string `json:"oldPath,omitempty"`
	Status  string `json:"status"`
	// Mode says what the file is or becomes, unless it is and was a plain file.
	Mode    string `json:"mode,omitempty"`
	Added   int    `json:"added"`
	Deleted int    `json:"deleted"`
	// Binary says that its lines are not shown.
	Binary bool `json:"binary,omitempty"`
	// TooLarge is the size of a file over git.LargestInMemory.
	TooLarge int64 `json:"tooLarge,omitempty"`
	// Risk says why the host may run or follow the file without being asked.
	Risk string `json:"authority,omitempty"`

	former, result git.Entry
}

// Entries returns what the file was and what it becomes, in the form that is shown.
func (f File) Entries() (before, after git.Entry) { return f.former, f.result }

func newFile(d git.Difference) File {
	file := File{Path: d.Path, Status: "modified", Mode: describeMode(d.Old.Mode, d.New.Mode), former: d.Old, result: d.New}
	if d.Old.Mode == git.Absent {
		file.Status = "added"
	} else if d.New.Mode == git.Absent {
		file.Status = "deleted"
	}
	return file
}

func describeMode(before, after git.Mode) string {
	kinds := map[git.Mode]string{git.Executable: "executable", git.Link: "symbolic link", git.Submodule: "submodule"}
	switch {
	case kinds[after] != "":
		return kinds[after]
	case kinds[before] != "" && after != git.Absent:
		return "no longer " + kinds[before]
	}
	return ""
}

func (s *Set) listFiles(ctx context.Context, differences []git.Difference, host Host) error {
	s.Files, s.shownFrom, s.shownTo = []File{}, s.from, s.to
	if len(differences) == 0 {
		return nil
	}
	sizes, err := s.sizesOf(ctx, differences)
	if err != nil {
		return err
	}
	small, large := splitBySize(differences, sizes)
	replaced, err := s.expandPointers(ctx, small, sizes, host)
	if err != nil {
		return err
	}
	if host.CheckedOut != nil {
		readable, err := host.CheckedOut(ctx, small)
		if err != nil {
			return err
		}
		replaced = append(replaced, readable...)
	}
	for _, file := range large {
		replaced = append(replaced, git.Difference{Path: file.Path})
	}
	if err := s.showInstead(ctx, replaced); err != nil {
		return err
	}
	files, err := s.countLines(ctx)
	if err != nil {
		return err
	}
	if s.asText, err = s.disguisedText(ctx, files, host); err != nil {
		return err
	}
	if len(s.asText) > 0 {
		if files, err = s.countLines(ctx); err != nil {
			return err
		}
	}
	s.Files = slices.Concat(files, large)
	slices.SortStableFunc(s.Files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	return s.flagRisks(ctx, host)
}

func (s *Set) sizesOf(ctx context.Context, differences []git.Difference) (map[string]int64, error) {
	var ids []string
	for _, d := range differences {
		for _, entry := range []git.Entry{d.Old, d.New} {
			if entry.Mode.IsBlob() {
				ids = append(ids, entry.ID)
			}
		}
	}
	return s.repo.Sizes(ctx, ids)
}

// splitBySize tells the files that Git may compare from those that are too large.
func splitBySize(differences []git.Difference, sizes map[string]int64) (small []git.Difference, large []File) {
	for _, d := range differences {
		size := max(sizes[d.Old.ID], sizes[d.New.ID])
		if size <= git.LargestInMemory {
			small = append(small, d)
			continue
		}
		file := newFile(d)
		file.Binary, file.TooLarge = true, size
		large = append(large, file)
	}
	return small, large
}

// showInstead puts other entries, or none, at some paths of the trees that Git compares.
func (s *Set) showInstead(ctx context.Context, replaced []git.Difference) (err error) {
	if len(replaced) == 0 {
		return nil
	}
	before, after := map[string]git.Entry{}, map[string]git.Entry{}
	for _, d := range replaced {
		before[d.Path], after[d.Path] = d.Old, d.New
	}
	if s.shownFrom, err = s.repo.TreeWith(ctx, s.from, before); err != nil {
		return err
	}
	s.shownTo, err = s.repo.TreeWith(ctx, s.to, after)
	return err
}

// countLines reads Git's raw listing, and then its line counts in the same order.
func (s *Set) countLines(ctx context.Context) ([]File, error) {
	var output strings.Builder
	if err := s.diff(ctx, &output, nil, "-z", "--raw", "--numstat"); err != nil {
		return nil, err
	}
	listing := output.String()
	next := func() (field string) {
		field, listing, _ = strings.Cut(listing, "\x00")
		return field
	}
	var files []File
	for strings.HasPrefix(listing, ":") {
		record := next()
		file := newFile(git.ParseDifference(record, next()))
		if strings.Contains(record, " R") {
			file.Status, file.OldPath, file.Path = "renamed", file.Path, next()
		}
		files = append(files, file)
	}
	for i := range files {
		counts := strings.SplitN(next(), "\t", 3)
		if len(counts) != 3 {
			return nil, fmt.Errorf("git gave no line counts for %q", files[i].Path)
		}
		if files[i].OldPath != "" {
			next() // a rename's two names follow its counts
			next()
		}
		files[i].Added, _ = strconv.Atoi(counts[0])
		files[i].Deleted, _ = strconv.Atoi(counts[1])
		files[i].Binary = counts[0] == "-"
	}
	return files, nil
}

// disguisedText finds the files that Git takes for binary although something
// could run their lines. One NUL byte must not hide a script from review.
func (s *Set) disguisedText(ctx context.Context, files []File, host Host) (paths []string, err error) {
	var binary []File
	var ids []string
	for _, file := range files {
		if file.Binary && file.result.Mode.IsBlob() {
			binary = append(binary, file)
			ids = append(ids, file.result.ID)
		}
	}
	err = s.repo.EachBlob(ctx, ids, sampleSize, func(i int, start []byte) {
		if file := binary[i]; host.riskOf(file.Path) != "" || looksLikeText(start) {
			paths = append(paths, file.Path)
			if file.OldPath != "" {
				paths = append(paths, file.OldPath)
			}
		}
	})
	return paths, err
}

// looksLikeText reports whether content begins as a script does, or is nearly
// all readable apart from its NUL bytes. That includes UTF-16.
func looksLikeText(start []byte) bool {
	if bytes.HasPrefix(start, []byte("#!")) {
		return true
	}
	readable, unreadable := 0, 0
	for _, r := range string(start) {
		switch {
		case r == 0:
		case r == utf8.RuneError, r < ' ' && r != '\n' && r != '\r' && r != '\t':
			unreadable++
		default:
			readable++
		}
	}
	return readable > 9*unreadable && bytes.IndexByte(start, '\n') >= 0
}
