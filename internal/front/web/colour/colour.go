// Package colour asks paddock-helper to highlight code. The lexers take 18 ms
// to load, so neither dabs nor dim links them.
package colour

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"time"

	"paddock/internal/sys/program"
)

// Job is the helper's job. It reads an array of Text, and writes an array of Lines.
const Job = "highlight"

// patience ends a lexer that some file has made slow.
const patience = 15 * time.Second

// A Text is a whole file, whose name decides its language.
type Text struct{ Name, Content string }

// Lines has the runs of each line. It is nil for a language that is not known.
type Lines [][]Run

// A Run is a stretch of one line in one colour. Its ends count UTF-16 units, as a browser does.
type Run struct {
	From  int    `json:"from"`
	To    int    `json:"to"`
	Class string `json:"class"`
}

// Of highlights each of the texts.
func Of(ctx context.Context, texts []Text) ([]Lines, error) {
	path, err := program.FindHelper()
	if err != nil {
		return nil, err
	}
	request, err := json.Marshal(texts)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	argv := program.HelperCommand(path, Job)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin = bytes.NewReader(request)
	reply, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("highlight with %s: %w", path, err)
	}
	var coloured []Lines
	if err := json.Unmarshal(reply, &coloured); err != nil || len(coloured) != len(texts) {
		return nil, fmt.Errorf("highlight with %s: its answer cannot be read", path)
	}
	return coloured, nil
}
