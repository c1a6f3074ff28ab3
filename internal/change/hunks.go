package change

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"paddock/internal/git"
)

// A FilePatch is the changed lines of one file.
type FilePatch struct {
	Hunks []*gitdiff.TextFragment
	// IsOverLimit says that the patch is longer than was asked for, so its Hunks are left out.
	IsOverLimit bool
}

// Patches returns the patch of each of the files. The limit, in bytes, holds
// for each by itself, so that a long one keeps no other from being shown.
func (s *Set) Patches(ctx context.Context, files []File, limit int) ([]FilePatch, error) {
	patches := make([]FilePatch, len(files))
	unrenamed := map[string]*FilePatch{}
	var paths []string
	for i, file := range files {
		switch {
		case file.Binary:
		case file.OldPath == "":
			unrenamed[file.Path] = &patches[i]
			paths = append(paths, file.Path)
		default:
			// Among other files, Git might pair these two names otherwise than the listing did.
			renamed := map[string]*FilePatch{file.Path: &patches[i], file.OldPath: &patches[i]}
			if err := s.readPatches(ctx, renamed, limit, []string{file.Path, file.OldPath}, "--find-renames"); err != nil {
				return nil, err
			}
		}
	}
	if len(paths) == 0 {
		return patches, nil
	}
	return patches, s.readPatches(ctx, unrenamed, limit, paths, "--no-renames")
}

// readPatches fills in the patches of the paths, which it finds in wanted by their names.
func (s *Set) readPatches(ctx context.Context, wanted map[string]*FilePatch, limit int, paths []string, renames string) error {
	output, input := io.Pipe()
	defer output.Close()
	go func() { input.CloseWithError(s.diff(ctx, input, paths, "--patch", renames)) }()
	return eachPatch(output, limit, func(text []byte, isWhole bool) error {
		if !isWhole {
			header, _, _ := bytes.Cut(text, []byte("\n@@ "))
			text = append(header, '\n') //nolint:gocritic // the rest of text is not needed
		}
		parsed, _, err := gitdiff.Parse(bytes.NewReader(text))
		if err != nil {
			return fmt.Errorf("read the diff: %w", err)
		}
		for _, file := range parsed {
			name := file.NewName
			if file.IsDelete {
				name = file.OldName
			}
			// A file that changes kind, as to a link, comes in two parts.
			if patch := wanted[name]; patch != nil {
				patch.Hunks = append(patch.Hunks, file.TextFragments...)
				patch.IsOverLimit = patch.IsOverLimit || !isWhole
			}
		}
		return nil
	})
}

// eachPatch cuts a diff into its files, and holds little more than limit bytes of each.
func eachPatch(diff io.Reader, limit int, use func(text []byte, isWhole bool) error) error {
	const longestHeader = 64 << 10
	reader := bufio.NewReader(diff)
	var text []byte
	for atLineStart := true; ; {
		piece, err := reader.ReadSlice('\n')
		ended := errors.Is(err, io.EOF)
		if err != nil && !ended && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		// A file's own lines come after a sign or a space, so none can pass for this.
		beginsFile := atLineStart && bytes.HasPrefix(piece, []byte("diff --git "))
		if len(text) > 0 && (beginsFile || ended) {
			if err := use(text, len(text) <= limit); err != nil {
				return err
			}
			text = nil
		}
		if ended {
			return nil
		}
		if len(text) <= max(limit, longestHeader) {
			text = append(text, piece...)
		}
		atLineStart = err == nil
	}
}

// Content returns the bytes of one of a file's Entries, or none if that is no file.
func (s *Set) Content(ctx context.Context, entry git.Entry) (content []byte, err error) {
	if !entry.Mode.IsBlob() {
		return nil, nil
	}
	err = s.repo.EachBlob(ctx, []string{entry.ID}, git.LargestInMemory, func(_ int, start []byte) { content = start })
	return content, err
}

// Contents is Content for many entries at once. It leaves out those of more than limit bytes.
func (s *Set) Contents(ctx context.Context, entries []git.Entry, limit int) ([][]byte, error) {
	var ids []string
	var places []int
	for i, entry := range entries {
		if entry.Mode.IsBlob() {
			ids, places = append(ids, entry.ID), append(places, i)
		}
	}
	contents := make([][]byte, len(entries))
	err := s.repo.EachBlob(ctx, ids, int64(limit)+1, func(i int, start []byte) {
		if len(start) <= limit {
			contents[places[i]] = start
		}
	})
	return contents, err
}
