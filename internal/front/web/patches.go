package web

import (
	"context"
	"net/http"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"paddock/internal/change"
)

const mostFilesAtOnce = 50

// A size bounds the patch of one file.
type size struct{ lines, bytes int }

// A patch over the first size waits for a click, and one over the second opens only as plain text.
var (
	unasked = size{lines: 1500, bytes: 256 << 10}
	largest = size{lines: 20_000, bytes: 8 << 20}
)

type patch struct {
	Hunks []hunk `json:"hunks"`
	// IsLong says that the Hunks are left out for their size.
	IsLong bool `json:"isLong,omitempty"`
}

type hunk struct {
	// Old and New are the numbers of its first line on each side, or of the line that follows it.
	Old     int64  `json:"old"`
	New     int64  `json:"new"`
	Heading string `json:"heading"`
	Rows    []row  `json:"rows"`
}

type row struct {
	Sign   string `json:"sign"`
	Text   string `json:"text"`
	Ending string `json:"ending,omitempty"`
}

// firstScreen returns the patches of just enough files to fill a tall window.
func firstScreen(ctx context.Context, set *change.Set) ([]patch, error) {
	const screenRows, rowsAroundFile = 40, 3
	filling := func(count int, rowsOf func(i int) int) (needed int) {
		for rows := 0; needed < count && rows < screenRows; needed++ {
			rows += rowsOf(needed) + rowsAroundFile
		}
		return needed
	}
	// The rows of context are known only once the patches are read.
	count := filling(len(set.Files), func(i int) int { return set.Files[i].Added + set.Files[i].Deleted })
	patches, err := readPatches(ctx, set, set.Files[:count], unasked)
	count = filling(len(patches), func(i int) (rows int) {
		for _, h := range patches[i].Hunks {
			rows += len(h.Rows)
		}
		return rows
	})
	return patches[:count], err
}

func patchesOf(r *http.Request, v *view) ([]patch, error) {
	files, err := v.files(r)
	if err != nil {
		return nil, err
	}
	if r.URL.Query().Has("long") {
		return readPatches(r.Context(), v.set, files[:1], largest)
	}
	return readPatches(r.Context(), v.set, files, unasked)
}

func readPatches(ctx context.Context, set *change.Set, files []change.File, limit size) ([]patch, error) {
	patches := make([]patch, len(files))
	var wanted []change.File
	var places []int
	for i, f := range files {
		patches[i] = patch{Hunks: []hunk{}, IsLong: f.Added+f.Deleted > limit.lines}
		if !patches[i].IsLong {
			wanted, places = append(wanted, f), append(places, i)
		}
	}
	read, err := set.Patches(ctx, wanted, limit.bytes)
	if err != nil {
		return nil, err
	}
	for i, got := range read {
		p := &patches[places[i]]
		if p.IsLong = got.IsOverLimit; p.IsLong {
			continue
		}
		for _, fragment := range got.Hunks {
			p.Hunks = append(p.Hunks, hunkOf(fragment))
		}
	}
	return patches, nil
}

func hunkOf(fragment *gitdiff.TextFragment) hunk {
	h := hunk{Old: fragment.OldPosition, New: fragment.NewPosition, Heading: spellCode(fragment.Comment)}
	// For a side with no lines, Git gives the number of the line before.
	if fragment.OldLines == 0 {
		h.Old++
	}
	if fragment.NewLines == 0 {
		h.New++
	}
	for _, line := range fragment.Lines {
		text, ending := codeLine(line.Line)
		h.Rows = append(h.Rows, row{line.Op.String(), text, ending})
	}
	return h
}
