package task

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"paddock/internal/box"
	"paddock/internal/change"
	"paddock/internal/sys/state"
)

// mostLooks bounds a task's Review. The oldest go.
const mostLooks = 200

// A Review is the record of a person's looks at a task's work, oldest first.
type Review struct {
	Version state.Version `json:"version"`
	Looks   []Look        `json:"looks"`
}

// A Look is one reading of a task's work, and what was sent to its agent then, if anything.
type Look struct {
	Time time.Time `json:"time"`
	// Checkpoint has the work as it was read, and Label is that of its change.Set.
	Checkpoint string               `json:"checkpoint"`
	Label      string               `json:"label"`
	Remark     string               `json:"remark,omitempty"`
	Comments   []change.LineComment `json:"comments,omitempty"`
}

// HasText reports whether there is something to tell the agent.
func (l Look) HasText() bool { return strings.TrimSpace(l.Remark) != "" || len(l.Comments) > 0 }

// Last returns the latest look, or the zero one.
func (r Review) Last() Look {
	if len(r.Looks) == 0 {
		return Look{}
	}
	return r.Looks[len(r.Looks)-1]
}

func (t *Task) reviewFile() string { return filepath.Join(box.ReviewDir(t.Place), "looks.json") }

// Review reads the record, which is empty before the first look.
func (t *Task) Review() (Review, error) {
	review, err := state.ReadJSON[Review](t.reviewFile())
	if errors.Is(err, fs.ErrNotExist) {
		return Review{}, nil
	}
	return review, err
}

// ErrLookMoved is work that has changed while it was being read.
var ErrLookMoved = errors.New("has changed since it was shown, so the look was not recorded: look at it again")

// NoteLook records that a person has read one version of the work, as change.Set.Version names
// it. The Remark and Comments of look, if it has any, go to the task's agent as one message.
func (t *Task) NoteLook(ctx context.Context, version string, look Look) (err error) {
	if err := change.CheckComments(look.Comments); err != nil {
		return err
	}
	// The checkpoint comes first. If the work is still as it was read after that, the checkpoint has it.
	if look.Checkpoint, err = t.KeepCheckpoint(ctx, "your look"); err != nil {
		return err
	}
	now, err := t.tasks.engine.Places.Review(ctx, t.Name)
	if err != nil {
		return err
	}
	defer now.Close()
	if now.Version() != version {
		return fmt.Errorf("%s %w", t.Name, ErrLookMoved)
	}
	lock, err := state.LockFile(t.reviewFile() + ".lock")
	if err != nil {
		return err
	}
	defer lock.Unlock()
	review, err := t.Review()
	if err != nil {
		return err
	}
	// The time is from before the sending, so that even the quickest reply comes after it.
	look.Time, look.Label = time.Now().UTC(), now.Label()
	if look.HasText() {
		if err := t.tasks.Send(ctx, t.Name, messageOf(look)); err != nil {
			return err
		}
	}
	review.Looks = append(review.Looks[max(0, len(review.Looks)-mostLooks+1):], look)
	return state.WriteJSON(t.reviewFile(), review)
}

func messageOf(look Look) string {
	const opening = "A review of your work follows. Lines that start with > quote the code, and those with | are the reviewer's.\n\n"
	return opening + strings.TrimSuffix(change.FormatComments(look.Remark, look.Comments), "\n")
}

// Attempts names the tasks that one --count started along with this one, itself included. Without others it is nil.
func (t *Task) Attempts() (names []string) {
	record := t.Place.Task
	stem := strings.TrimSuffix(t.Name, "-"+strconv.Itoa(record.Index))
	for _, name := range numbered(stem, record.Count) {
		if other, err := t.tasks.engine.Nodes.Get(name); err == nil && other.Task != nil && (name == t.Name || areRivals(record, other.Task)) {
			names = append(names, name)
		}
	}
	if len(names) < 2 {
		return nil
	}
	return names
}
