package interpreter

import (
	"bufio"
	"bytes"
	"io"
)

const (
	// maxLine is where a line of output is broken.
	maxLine = 1 << 20
	// lineSeparator replaces the newlines within a batch. Act spends microseconds
	// on each line that it sees, so it gets ordinary lines many at a time, as one.
	lineSeparator = "\x00"
	pipeSize      = 64 << 10
)

// relay passes a step's output to act, and closes drained at the line that ends in mark.
func relay(pipe io.ReadCloser, act io.Writer, mark []byte, drained chan<- struct{}) {
	defer pipe.Close()
	pieces := bufio.NewScanner(pipe)
	pieces.Buffer(make([]byte, pipeSize), 2*maxLine)
	pieces.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		switch whole := bytes.LastIndexByte(data, '\n') + 1; {
		case whole > 0:
			return whole, data[:whole], nil
		case len(data) > maxLine+len(mark):
			return maxLine, data[:maxLine], nil
		}
		return bufio.ScanLines(data, atEOF)
	})
	for pieces.Scan() {
		before, after, last := bytes.Cut(pieces.Bytes(), mark)
		writeLines(act, before)
		if last {
			close(drained)
			writeLines(act, bytes.TrimPrefix(after, []byte("\n")))
		}
	}
}

// writeLines gives each workflow command a line of its own, and joins the rest.
func writeLines(act io.Writer, text []byte) {
	batch := make([]byte, 0, len(text)+1)
	flush := func() {
		if len(batch) > 0 {
			batch[len(batch)-1] = '\n'
			_, _ = act.Write(batch)
			batch = batch[:0]
		}
	}
	for line := range bytes.Lines(text) {
		isCommand := bytes.HasPrefix(line, []byte("::")) || bytes.HasPrefix(line, []byte("##["))
		if isCommand {
			flush()
		}
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		batch = append(append(batch, line...), lineSeparator...)
		if isCommand {
			flush()
		}
	}
	flush()
}
