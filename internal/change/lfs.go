package change

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/git"
)

// Git LFS stores a pointer in place of a file's content. Anyone who can edit
// .gitattributes could hide a script from review that way.

// expandPointers returns the differences whose new content is text in Git LFS,
// with that text. It notes the other pointers in s.onlyPointers.
func (s *Set) expandPointers(ctx context.Context, differences []git.Difference, sizes map[string]int64, host Host) ([]git.Difference, error) {
	var candidates []git.Difference
	var ids []string
	for _, d := range differences {
		const smallestPointer = 100
		if size := sizes[d.New.ID]; d.New.Mode != git.Link && d.New.ID != d.Old.ID && size >= smallestPointer && size <= git.LargestPointer {
			candidates, ids = append(candidates, d), append(ids, d.New.ID)
		}
	}
	pointers := make([]string, len(ids))
	if err := s.repo.EachBlob(ctx, ids, git.LargestPointer, func(i int, text []byte) { pointers[i] = string(text) }); err != nil {
		return nil, err
	}
	var expanded []git.Difference
	for i, d := range candidates {
		if !strings.HasPrefix(strings.TrimSpace(pointers[i]), "version ") || !strings.Contains(pointers[i], "oid sha256:") {
			continue
		}
		file, start := host.findLargeFile(pointers[i])
		if file == "" || (host.riskOf(d.Path) == "" && !looksLikeText(start)) {
			s.onlyPointers = append(s.onlyPointers, d.Path)
			continue
		}
		var err error
		if d.New.ID, err = s.store(ctx, file); err != nil {
			return nil, err
		}
		if d.Old, err = s.expandOld(ctx, d.Old, sizes, host); err != nil {
			return nil, err
		}
		// If a file only moves into Git LFS, its pointer is what there is to show.
		if d.Old != d.New {
			expanded = append(expanded, d)
		}
	}
	return expanded, nil
}

func (s *Set) expandOld(ctx context.Context, old git.Entry, sizes map[string]int64, host Host) (git.Entry, error) {
	if !old.Mode.IsBlob() || sizes[old.ID] > git.LargestPointer {
		return old, nil
	}
	pointer, err := s.repo.Blob(ctx, old.ID)
	if file, _ := host.findLargeFile(string(pointer)); file != "" {
		old.ID, err = s.store(ctx, file)
	}
	return old, err
}

func (s *Set) store(ctx context.Context, file string) (string, error) {
	return s.repo.Run(ctx, "hash-object", "-w", "--no-filters", "--", file)
}

// findLargeFile returns the path and the first bytes of a pointer's content, if
// that is on this machine and not too large.
func (h Host) findLargeFile(pointer string) (path string, start []byte) {
	name, size := git.ParsePointer(pointer)
	if name == "" || size > git.LargestInMemory {
		return "", nil
	}
	for _, gitDir := range h.GitDirs {
		path = filepath.Join(gitDir, git.LargeFilePath(name))
		if info, err := os.Stat(path); err != nil || info.Size() != size {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		start = make([]byte, sampleSize)
		count, _ := file.Read(start)
		_ = file.Close()
		return path, start[:count]
	}
	return "", nil
}
