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
	maxPiece     = 1 << 20
	// followWait is short, since a controller that stops waits for its requests.
	followWait = time.Second
)

var errFlood = fmt.Errorf("stopped because its log passed %d MiB: print less", maxLog>>20)

// A runLog is what a box prints, masked a whole line at a time.
type runLog struct {
	mu      sync.Mutex
	queue   *queue
	file    *os.File
	hide    func([]byte) []byte
	flooded func(error)
	partial []byte
	size    int
}

func (l *runLog) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size += len(data); l.size > maxLog {
		l.flooded(errFlood)
		return len(data), nil
	}
	whole := bytes.LastIndexByte(data, '\n') + 1
	if whole > 0 {
		if _, err := l.file.Write(l.hide(append(l.partial, data[:whole]...))); err != nil {
			return 0, err
		}
		l.partial = l.partial[:0]
		l.queue.mu.Lock()
		l.queue.announce()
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
	// The result goes to disk next, and must not be left without its reasons.
	unsynced := l.file.Sync()
	return errors.Join(unsynced, l.file.Close())
}

func (q *queue) runnerLog() string { return filepath.Join(q.dir, "runner.log") }

// note adds a line to the runner's own log.
func (q *queue) note(format string, args ...any) {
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

// A Cursor is a place in the log of a run, or of the runner.
type Cursor struct {
	ID
	OfRunner bool  `json:"ofRunner,omitempty"`
	Offset   int64 `json:"offset"`
	Wait     bool  `json:"wait,omitempty"` // a little, if there is nothing to read
}

// A Piece is what follows a Cursor. Without Text, the log has no more for now.
type Piece struct {
	Text   []byte          `json:"text"`
	Next   Cursor          `json:"next"`
	Status workflow.Status `json:"status,omitempty"`
	Detail string          `json:"detail,omitempty"`
	// Last is set if the run has ended and nothing follows.
	Last bool `json:"last"`
}

// Log reads on from a cursor.
func (s *Service) Log(ctx context.Context, at Cursor) (Piece, error) {
	q, err := s.open(at.Project)
	if err != nil {
		return Piece{}, err
	}
	ctx, stop := context.WithTimeout(ctx, followWait)
	defer stop()
	for {
		piece, news, err := q.read(at)
		if err != nil || len(piece.Text) > 0 || piece.Last || !at.Wait {
			return piece, err
		}
		select {
		case <-news:
			at = piece.Next
		case <-ctx.Done():
			return piece, nil
		}
	}
}

func (q *queue) read(at Cursor) (Piece, <-chan struct{}, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	piece, path := Piece{Next: at}, q.runnerLog()
	if !at.OfRunner {
		run, err := q.find(at.Number)
		if err != nil {
			return piece, nil, err
		}
		piece.Next.Number, piece.Status, piece.Detail, piece.Last = run.Number, run.Status, run.Detail, run.Status.Ended()
		path = q.path(run.Number, ".log")
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return piece, q.news, nil
	} else if err != nil {
		return piece, nil, err
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	if at.Offset > size || at.Offset < 0 { // the log was begun again
		at.Offset = 0
	}
	piece.Text, err = io.ReadAll(io.NewSectionReader(file, at.Offset, maxPiece))
	if whole := bytes.LastIndexByte(piece.Text, '\n') + 1; whole > 0 {
		piece.Text = piece.Text[:whole]
	}
	piece.Next.Offset = at.Offset + int64(len(piece.Text))
	piece.Last = piece.Last && piece.Next.Offset >= size
	return piece, q.news, err
}
