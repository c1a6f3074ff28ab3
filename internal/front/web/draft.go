package web

import (
	"net/http"
	"os"
	"path/filepath"

	"paddock/internal/change"
	"paddock/internal/sys/state"
)

// A draft is what a person has typed and not sent, and the files that they have
// marked as read. The browser's own copy is lost with the port, so this one is kept.
type draft struct {
	Version  state.Version  `json:"schemaVersion"`
	Saved    int64          `json:"saved"` // in milliseconds, by the browser's clock
	Body     string         `json:"body"`
	Comments []draftComment `json:"comments"`
	// Read has the fingerprints of files, so a mark falls off a file that changes.
	Read []string `json:"read"`
}

type draftComment struct {
	change.LineComment
	// Blob and Label name the file's content and the version that the line numbers count in.
	Blob  string `json:"blob"`
	Label string `json:"label"`
}

// readDraft gives an empty draft for one that is missing or damaged.
func readDraft(path string) draft {
	d, _ := state.ReadJSON[draft](path)
	return d
}

func (p *Page) saveDraft(r *http.Request) (isSaved bool, err error) {
	d, err := readJSON[draft](r)
	if err != nil {
		return false, err
	}
	query := r.URL.Query()
	s, err := p.snapshotOf(r.Context(), query.Get("id"), query.Get("version"))
	if err != nil {
		return false, err
	}
	defer s.release()
	// Only the last folder is made, so that a removed task does not come back as a draft.
	if err := os.Mkdir(filepath.Dir(s.DraftFile), state.DirMode); err != nil && !os.IsExist(err) {
		return false, err
	}
	return true, state.WriteJSON(s.DraftFile, d)
}
