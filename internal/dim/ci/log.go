package ci

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"

	"paddock/internal/dim/ci/workflow"
	"paddock/internal/sys/state"
)

const (
	maxLog       = 16 << 20
	maxRunnerLog = 1 << 20
	maxChunk     = 1 << 20
	// followWait is short, since a controller that stops waits for its requests.
	followWait = time.Second
)

var errLogTooLong = fmt.Errorf("stopped because its log passed %d MiB: print less", maxLog>>20)

// A runLog is what a box prints, masked a whole line at a time.
type runLog struct {
	mu         sync.Mutex
	queue      *queue
	file       *os.File
	hide       func([]byte) []byte
	onOverflow func(error)
	partial    []byte
	size       int
}

func (l *runLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.size += len(data)
	if l.size > maxLog {
		l.onOverflow(errLogTooLong)
		return len(data), nil
	}
	whole := bytes.LastIndexByte(data, '\n') + 1
	if whole > 0 {
		if _, err := l.file.Write(l.hide(append(l.partial, data[:whole]...))); err != nil {
			return 0, err
		}
		l.partial = l.partial[:0]
		l.queue.mu.Lock()
		l.queue.wakeReaders()
		l.queue.mu.Unlock()
	}
	l.partial = append(l.partial, data[whole:]...)
	return len(data), nil
}

// close ends the log with the reason that the run broke off, if it did.
func (l *runLog) close(failure error) error {
	if failure != nil {
		l.size = 0
		fmt.Fprintf(l, "\n!! %v\n", failure)
	}
	// The run's result is saved next, and a power cut must not leave it without its log.
	syncErr := l.file.Sync()
	return errors.Join(syncErr, l.file.Close())
}

func (q *queue) runnerLog() string { return filepath.Join(q.dir, "runner.log") }

// logf adds a line to the runner's own log.
func (q *queue) logf(format string, args ...any) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(q.runnerLog()); err != nil {
		_ = os.MkdirAll(q.dir, state.DirMode)
	} else if info.Size() > maxRunnerLog {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(q.runnerLog(), flags, state.FileMode)
	if err == nil {
		_, err = fmt.Fprintln(file, time.Now().UTC().Format(time.RFC3339), fmt.Sprintf(format, args...))
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		log.Print(err)
	}
}

// A Cursor is a position in the log of a run, or of the runner.
type Cursor struct {
	ID
	OfRunner bool  `json:"ofRunner,omitempty"`
	Offset   int64 `json:"offset"`
	Wait     bool  `json:"wait,omitempty"` // for up to followWait, if there is nothing to read yet
}

// A LogChunk is what follows a Cursor. Without Text, the log has no more for now.
type LogChunk struct {
	Text   []byte          `json:"text"`
	Next   Cursor          `json:"next"`
	Status workflow.Status `json:"status,omitempty"`
	Detail string          `json:"detail,omitempty"`
	// Last is set if the run has ended and nothing follows.
	Last bool `json:"last"`
}

// Log reads on from a cursor.
func (s *Service) Log(ctx context.Context, at Cursor) (LogChunk, error) {
	q, err := s.open(at.Project)
	if err != nil {
		return LogChunk{}, err
	}
	ctx, stop := context.WithTimeout(ctx, followWait)
	defer stop()
	for {
		chunk, changed, err := q.read(at)
		if err != nil || len(chunk.Text) > 0 || chunk.Last || !at.Wait {
			return chunk, err
		}
		select {
		case <-changed:
			at = chunk.Next
		case <-ctx.Done():
			return chunk, nil
		}
	}
}

func (q *queue) read(at Cursor) (LogChunk, <-chan struct{}, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	chunk, path := LogChunk{Next: at}, q.runnerLog()
	if !at.OfRunner {
		run, err := q.find(at.Number)
		if err != nil {
			return chunk, nil, err
		}
		chunk.Next.Number, chunk.Status, chunk.Detail, chunk.Last = run.Number, run.Status, run.Detail, run.Status.Ended()
		path = q.path(run.Number, ".log")
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return chunk, q.changed, nil
	} else if err != nil {
		return chunk, nil, err
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	if at.Offset > size || at.Offset < 0 { // the log was begun again
		at.Offset = 0
	}
	chunk.Text, err = io.ReadAll(io.NewSectionReader(file, at.Offset, maxChunk))
	if whole := bytes.LastIndexByte(chunk.Text, '\n') + 1; whole > 0 {
		chunk.Text = chunk.Text[:whole]
	}
	chunk.Next.Offset = at.Offset + int64(len(chunk.Text))
	chunk.Last = chunk.Last && chunk.Next.Offset >= size
	return chunk, q.changed, err
}
