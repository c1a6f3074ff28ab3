package web

import (
	"net/http"
	"path"
	"strings"

	"paddock/internal/change"
	"paddock/internal/front/web/colour"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/visible"
)

const largestColoured = 256 << 10

// wholeFile gives the lines of a file's new side, for more context.
func wholeFile(r *http.Request, v *view) ([]string, error) {
	files, err := v.files(r)
	if err != nil {
		return nil, err
	}
	_, after := files[0].Entries()
	content, err := v.set.Content(r.Context(), after)
	return codeLines(content), err
}

// coloursOf highlights the old and then the new side of each file. Whole files are
// lexed, since a hunk may begin inside a comment or a string.
func coloursOf(r *http.Request, v *view) ([]colour.Lines, error) {
	files, err := v.files(r)
	if err != nil {
		return nil, err
	}
	var entries []git.Entry
	for _, f := range files {
		before, after := f.Entries()
		if f.Deleted == 0 {
			before = git.Entry{} // unchanged lines take the colours of the new side
		}
		entries = append(entries, before, after)
	}
	contents, err := v.set.Contents(r.Context(), entries, largestColoured)
	if err != nil {
		return nil, err
	}
	texts := make([]colour.Text, len(contents))
	for i, content := range contents {
		texts[i] = colour.Text{Name: files[i/2].Path, Content: strings.Join(codeLines(content), "\n") + "\n"}
	}
	return colour.Of(r.Context(), texts)
}

func imageType(extension string) string {
	switch name := strings.ToLower(strings.TrimPrefix(extension, ".")); name {
	case "png", "jpeg", "gif", "webp", "avif", "bmp":
		return "image/" + name
	case "jpg":
		return "image/jpeg"
	case "ico":
		return "image/x-icon"
	case "svg":
		return "image/svg+xml"
	}
	return ""
}

func sendImage(w http.ResponseWriter, r *http.Request, set *change.Set, f change.File) error {
	before, entry := f.Entries()
	if change.Side(r.FormValue("side")) == change.OldSide {
		entry = before
	}
	kind := imageType(path.Ext(f.Path))
	if kind == "" || f.TooLarge > 0 || !entry.Mode.IsFile() {
		return refusal.NotFound("that file is not an image that can be shown")
	}
	content, err := set.Content(r.Context(), entry)
	if err != nil {
		return err
	}
	// An SVG file is a document that a box wrote. Opened by itself it would know the
	// secret from its address, so it is only ever drawn in an img, or saved.
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'")
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Set("Content-Type", kind)
	_, _ = w.Write(content)
	return nil
}

// sendPlainPatch is for a file whose diff is too long to lay out.
func sendPlainPatch(w http.ResponseWriter, r *http.Request, set *change.Set, f change.File) error {
	paths := []string{f.Path}
	if f.OldPath != "" {
		paths = append(paths, f.OldPath)
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	return set.WritePatch(r.Context(), visible.NewWriter(w), paths...)
}
