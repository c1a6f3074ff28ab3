package login

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/settings"
	"paddock/internal/sys/state"
)

const (
	// markName is the file at the top of a Loan's Root that has the digest of the login on which both sides last agreed.
	markName = ".login-digest"
	// largest is the most bytes that a box's file may have to count.
	largest = 64 << 10
)

// errCopy is a failure that loses nothing, and that the box itself can cause.
var errCopy = errors.New("cannot write the box's copy of the login")

// A carrier makes a box's copy and the kept login alike. It holds the login's lock.
type carrier struct {
	Loan
	root *os.Root
}

func (c carrier) carry() error {
	path := c.Store.path(c.Name)
	kept, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	agreed, _ := c.root.ReadFile(markName)
	copied, rest := c.readCopy()
	keptChanged := !bytes.Equal(digest(kept), agreed)
	// A copy that is gone or half written is no change: a box cannot log the others out.
	copyChanged := copied != nil && !bytes.Equal(digest(copied), agreed)
	if keptChanged && copyChanged && kept != nil {
		keptChanged = stampOf(path).modified > stampOf(filepath.Join(c.Root, c.File)).modified
	}
	switch {
	case keptChanged:
		if err := c.writeCopy(kept, rest); err != nil {
			return fmt.Errorf("%w: %w", errCopy, err)
		}
		return c.agreeOn(kept)
	case copyChanged:
		if err := state.WriteFile(path, copied); err != nil {
			return err
		}
		return c.agreeOn(copied)
	}
	return nil
}

// end carries once more, and deletes the box's copy.
func (c carrier) end() error {
	if _, err := c.root.Lstat(markName); err != nil {
		return nil
	}
	if err := c.carry(); err != nil && !errors.Is(err, errCopy) {
		return err
	}
	// This fails only if the box has put a link in the way, and then there is no copy.
	_ = c.root.RemoveAll(c.File)
	return c.root.Remove(markName)
}

func digest(login []byte) []byte {
	if len(login) == 0 {
		return nil
	}
	sum := sha256.Sum256(login)
	return sum[:]
}

func (c carrier) agreeOn(login []byte) error { return c.root.WriteFile(markName, digest(login), 0o600) }

// readCopy splits the box's file into the login, which is nil if there is none, and its other settings.
func (c carrier) readCopy() (login []byte, rest settings.Tree) {
	// A pipe must not hold the lock.
	file, err := c.root.OpenFile(c.File, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil
	}
	defer file.Close()
	text, err := filetree.ReadOpen(file, largest)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	format := settings.FormatOf(c.File)
	if format == "" {
		return text, nil
	}
	rest, err = format.Parse(text)
	if err != nil {
		return nil, nil
	}
	patterns, taken := c.Take, settings.Tree{}
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	for _, pattern := range patterns {
		settings.Merge(taken, settings.Pick(rest, pattern))
	}
	// Some agents run such a value as a command that prints the key, and would do so in the other boxes.
	settings.Drop(taken, func(_, text string) bool { return strings.HasPrefix(text, "!") })
	if len(taken) > 0 {
		login, _ = format.Text(taken)
	}
	if len(login) > largest {
		return nil, nil // no other box's copy would count
	}
	settings.Remove(rest, taken)
	return login, rest
}

// writeCopy replaces the login in the box's file, and deletes that if there is none.
func (c carrier) writeCopy(login []byte, rest settings.Tree) error {
	if login == nil {
		return c.root.RemoveAll(c.File)
	}
	if format := settings.FormatOf(c.File); len(rest) > 0 {
		tree, err := format.Parse(login)
		if err != nil {
			return err
		}
		settings.Merge(rest, tree)
		if login, err = format.Text(rest); err != nil {
			return err
		}
	}
	const draft = ".login-draft"
	if err := c.root.WriteFile(draft, login, 0o600); err != nil {
		return err
	}
	if err := c.root.Rename(draft, c.File); err != nil {
		_ = c.root.Remove(draft)
		return err
	}
	return nil
}
