package change

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/visible"
)

// WritePatch writes the diff of the given files, by default all.
func (s *Set) WritePatch(ctx context.Context, w io.Writer, paths ...string) error {
	return s.diff(ctx, w, paths, "--patch")
}

// WriteStat writes a line for each of the given files, by default all. No name in it is cut short.
func (s *Set) WriteStat(ctx context.Context, w io.Writer, paths ...string) error {
	const mostDrawn = 1000
	if len(paths) == 0 && len(s.Files) > mostDrawn {
		return s.writeCounts(w)
	}
	return s.diff(ctx, w, paths, "--stat=10000", "--stat-graph-width=30", "--summary")
}

// writeCounts is for a change so large that Git would take seconds to count its lines again.
func (s *Set) writeCounts(w io.Writer) error {
	var text strings.Builder
	added, deleted := 0, 0
	for _, file := range s.Files {
		name, counts := file.Path, fmt.Sprintf("+%d -%d", file.Added, file.Deleted)
		if file.OldPath != "" {
			name = file.OldPath + " => " + name
		}
		if file.Binary {
			counts = "binary"
		}
		fmt.Fprintf(&text, " %s | %s\n", visible.Line(name), strings.TrimSpace(counts+" "+file.Status+" "+file.Mode))
		added, deleted = added+file.Added, deleted+file.Deleted
	}
	_, err := fmt.Fprintf(w, "%s %d files changed, %d insertions(+), %d deletions(-)\n", text.String(), len(s.Files), added, deleted)
	return err
}

func (s *Set) diff(ctx context.Context, w io.Writer, paths []string, options ...string) error {
	args := slices.Concat([]string{"diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"},
		options, []string{s.shownFrom, s.shownTo, "--"}, paths)
	repo := s.repo.WithEnv("GIT_LITERAL_PATHSPECS=1").WithConfig("core.quotePath=false")
	if len(s.asText) == 0 {
		return repo.Stream(ctx, nil, w, args...)
	}
	return repo.WithEmptyTree(func(repo git.Repo) error {
		var attributes []byte
		for _, path := range s.asText {
			attributes = fmt.Appendf(attributes, "%s diff\n", exactPattern(path))
		}
		if err := os.WriteFile(filepath.Join(repo.Dir, ".gitattributes"), attributes, 0o600); err != nil {
			return err
		}
		return repo.Stream(ctx, nil, w, args...)
	})
}

// exactPattern matches one path in a .gitattributes file. Wildcards are escaped
// for the match, and the result is quoted for the file.
func exactPattern(path string) string {
	pattern := "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(path)
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(pattern) + `"`
}

// WithMarkers lists the files that gain the first line of a conflict, as a merge leaves it. It passes over a very large change.
func (s *Set) WithMarkers(ctx context.Context) (paths []string, err error) {
	const mostSearched = 1000
	if len(s.Files) > mostSearched {
		return nil, nil
	}
	var listed strings.Builder
	if err := s.diff(ctx, &listed, nil, "-z", "--name-only", "--diff-filter=d", "-G^<{7} "); err != nil {
		return nil, err
	}
	for _, path := range git.SplitFields([]byte(listed.String())) {
		// The search also finds a file that loses such a line.
		if text, err := s.repo.Blob(ctx, s.shownTo+":"+path); err == nil && strings.Contains("\n"+string(text), "\n<<<<<<< ") {
			paths = append(paths, path)
		}
	}
	return paths, nil
}
