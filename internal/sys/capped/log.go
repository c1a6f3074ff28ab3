package capped

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
)

// A log file holds a detached command's output. At its cap it starts over with
// a line that counts the bytes dropped so far, and then its newest output. That
// count lets a reader carry on where it was.
const (
	logCap     = 64 << 20
	logKept    = 2 << 20
	dropNotice = "[paddock: this log met its cap of 64MiB, and its first %d bytes were dropped]\n"
)

// A Log writes to a file that starts empty. A full disk loses some output, and
// neither blocks nor ends the command.
type Log struct {
	file      *os.File
	cap, kept int64
	size      int64
}

// NewLog does not take over the file.
func NewLog(file *os.File) *Log { return &Log{file: file, cap: logCap, kept: logKept} }

func (l *Log) Write(data []byte) (int, error) {
	if l.size+int64(len(data)) > l.cap {
		l.startOver()
	}
	written, _ := l.file.WriteAt(data, l.size)
	l.size += int64(written)
	return len(data), nil
}

func (l *Log) startOver() {
	dropped, notice := readNotice(l.file)
	from := max(l.size-l.kept, int64(len(notice)))
	newest := make([]byte, l.size-from)
	length, _ := l.file.ReadAt(newest, from)
	if l.file.Truncate(0) != nil {
		return
	}
	notice = fmt.Appendf(nil, dropNotice, dropped+from-int64(len(notice)))
	noticeLength, _ := l.file.WriteAt(notice, 0)
	newestLength, _ := l.file.WriteAt(newest[:length], int64(noticeLength))
	l.size = int64(noticeLength + newestLength)
}

// readNotice returns the line about dropped bytes with its count, if the log has one.
func readNotice(file *os.File) (dropped int64, line []byte) {
	start := make([]byte, 2*len(dropNotice))
	length, _ := file.ReadAt(start, 0)
	if _, err := fmt.Sscanf(string(start[:length]), dropNotice, &dropped); err != nil || dropped <= 0 {
		return 0, nil
	}
	line = fmt.Appendf(nil, dropNotice, dropped)
	if !bytes.HasPrefix(start[:length], line) {
		return 0, nil
	}
	return dropped, line
}

// NewLogReader reads a log that may still grow. After io.EOF it can be read on.
func NewLogReader(file *os.File) io.Reader { return &logReader{file: file} }

// A logReader gives each byte of the output once, and the notice in place of those that it missed.
type logReader struct {
	file     *os.File
	position int64 // in the command's whole output
	notice   []byte
}

func (r *logReader) Read(buffer []byte) (int, error) {
	for len(r.notice) == 0 {
		dropped, notice := readNotice(r.file)
		if r.position < dropped {
			r.position, r.notice = dropped, notice
			break
		}
		length, err := r.file.ReadAt(buffer, r.position-dropped+int64(len(notice)))
		if now, _ := readNotice(r.file); now != dropped {
			continue // it started over meanwhile
		}
		r.position += int64(length)
		if length > 0 && errors.Is(err, io.EOF) {
			err = nil
		}
		return length, err
	}
	length := copy(buffer, r.notice)
	r.notice = r.notice[length:]
	return length, nil
}
