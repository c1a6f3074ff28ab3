package mirror

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Store holds the content of files by sum. All of it arrives there before a
// tree is touched, and what has arrived is not asked for again.
type Store struct{ Dir string }

func (s Store) path(sum Text) (string, error) {
	if digits := strings.TrimPrefix(string(sum), unreadMark); len(digits) != 2*sha256.Size || !isHex(digits) {
		return "", fmt.Errorf("%q is no sum", sum)
	}
	return filepath.Join(s.Dir, string(sum)), nil
}

// Missing lists the files whose content the changes need and the store lacks.
func (s Store) Missing(changes []Change) (missing []Entry) {
	seen, now := map[Text]bool{}, time.Now()
	for _, change := range changes {
		if sum := change.New.Content; change.New.Kind == File && !seen[sum] {
			seen[sum] = true
			// A power cut may have left it short. Touching it keeps it from being tidied away.
			path, _ := s.path(sum)
			if info, err := os.Stat(path); err != nil || info.Size() != change.New.Size || os.Chtimes(path, now, now) != nil {
				missing = append(missing, change.source())
			}
		}
	}
	return missing
}

// Send writes the content of files for Receive. Those that are gone are left out.
func (t Tree) Send(w io.Writer, files []Entry) error {
	buffered := bufio.NewWriterSize(w, 128<<10)
	archive := tar.NewWriter(buffered)
	err := filetree.Walk(t.Root, func(root *filetree.Dir) error {
		for _, e := range files {
			if err := t.sendFile(archive, root, e); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

func (t Tree) sendFile(archive *tar.Writer, root *filetree.Dir, e Entry) error {
	if t.check(e.Path) != nil {
		return nil
	}
	file, err := root.OpenFile(string(e.Path))
	if err != nil {
		return nil
	}
	defer file.Close()
	if err := archive.WriteHeader(&tar.Header{Name: string(e.Content), Size: e.Size, Mode: int64(e.Mode), Format: tar.FormatGNU}); err != nil {
		return err
	}
	// A file that has shrunk is padded, and then fails its sum.
	_, err = io.CopyN(archive, io.MultiReader(file, zeros{}), e.Size)
	return err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Receive stores what Send wrote, but for files that changed since they were listed.
func (s Store) Receive(r io.Reader) error {
	if err := os.MkdirAll(s.Dir, state.DirMode); err != nil {
		return err
	}
	archive, buffer := tar.NewReader(bufio.NewReaderSize(r, 128<<10)), make([]byte, 128<<10)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.receiveFile(header, archive, buffer); err != nil {
			return err
		}
	}
}

func (s Store) receiveFile(header *tar.Header, content io.Reader, buffer []byte) error {
	path, err := s.path(Text(header.Name))
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(s.Dir, "partial")
	if err != nil {
		return err
	}
	sum, unread := sha256.New(), strings.HasPrefix(header.Name, unreadMark)
	if unread {
		err = file.Chmod(os.FileMode(header.Mode).Perm() | 0o400)
	} else {
		content = io.TeeReader(content, sum)
	}
	_, copyErr := io.CopyBuffer(struct{ io.Writer }{file}, content, buffer)
	if err = errors.Join(err, copyErr, file.Close()); err == nil && (unread || hex.EncodeToString(sum.Sum(nil)) == header.Name) {
		return os.Rename(file.Name(), path)
	}
	return errors.Join(err, os.Remove(file.Name()))
}
