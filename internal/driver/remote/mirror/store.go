package mirror

import (
	"archive/tar"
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
	"paddock/internal/sys/tarball"
)

// A Store holds the content of files by sum. All of it arrives there before a
// tree is touched, and what has arrived is not asked for again.
type Store struct{ Dir string }

func (s Store) path(sum Text) (string, error) {
	if digits := strings.TrimPrefix(string(sum), unhashedMark); len(digits) != 2*sha256.Size || !isHex(digits) {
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
	return filetree.Walk(t.Root, func(root *filetree.Dir) error {
		return tarball.Write(w, func(archive *tar.Writer) error {
			for _, e := range files {
				if err := t.sendFile(archive, root, e); err != nil {
					return err
				}
			}
			return nil
		})
	})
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
	header := &tar.Header{Name: string(e.Content), Size: e.Size, Mode: int64(e.Mode), Format: tar.FormatGNU}
	// A file that has shrunk is padded, and then fails its sum.
	return tarball.AddFile(archive, header, io.MultiReader(file, zeros{}))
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
	buffer := make([]byte, 128<<10)
	return tarball.Read(r, func(header *tar.Header, content io.Reader) error { return s.receiveFile(header, content, buffer) })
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
	sum, unhashed := sha256.New(), strings.HasPrefix(header.Name, unhashedMark)
	if unhashed {
		err = file.Chmod(os.FileMode(header.Mode).Perm() | 0o400)
	} else {
		content = io.TeeReader(content, sum)
	}
	_, copyErr := io.CopyBuffer(struct{ io.Writer }{file}, content, buffer)
	err = errors.Join(err, copyErr, file.Close())
	if err == nil && (unhashed || hex.EncodeToString(sum.Sum(nil)) == header.Name) {
		return os.Rename(file.Name(), path)
	}
	return errors.Join(err, os.Remove(file.Name()))
}
