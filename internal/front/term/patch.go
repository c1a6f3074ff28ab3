package term

import (
	"bytes"
	"io"
)

// ColourPatch colours a patch as Git does. Git's own colours could not be told
// from escapes in the files, so the patch comes plain, with those spelled out.
func ColourPatch(to io.Writer) io.Writer { return &patchWriter{to: to} }

type patchWriter struct {
	to      io.Writer
	inHunk  bool
	midLine bool
	style   Style // of the line under way
}

func (w *patchWriter) Write(data []byte) (int, error) {
	var out []byte
	for piece := range bytes.Lines(data) {
		if !w.midLine {
			w.style = w.beginLine(piece[0])
		}
		text, ended := bytes.CutSuffix(piece, []byte("\n"))
		out = append(out, w.style.Paint(string(text))...)
		if ended {
			out = append(out, '\n')
		}
		w.midLine = !ended
	}
	_, err := w.to.Write(out)
	return len(data), err
}

// beginLine needs only a line's first byte, since a file's own lines all have a mark before them.
func (w *patchWriter) beginLine(first byte) Style {
	switch {
	case first == '@':
		w.inHunk = true
		return Cyan
	case first == 'd' || !w.inHunk:
		w.inHunk = false
		return Bold
	case first == '+':
		return Green
	case first == '-':
		return Red
	}
	return Plain
}
