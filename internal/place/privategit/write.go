package privategit

import (
	"bytes"
	"errors"
	"os"

	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

var errBoxBusy = errors.New("the box is using its Git directory")

// replaceInBox replaces a file as Git would. content creates the lock file with
// the new bytes, and then fails if the box has moved on.
func replaceInBox(box *filetree.Dir, path string, content func(dir *filetree.Dir, lock string) error) error {
	return box.MakeAt(path, func(dir *filetree.Dir, name string) error {
		lock := name + ".lock"
		err := content(dir, lock)
		if errors.Is(err, os.ErrExist) {
			return errBoxBusy
		} else if err == nil {
			err = dir.Rename(lock, dir, name)
		}
		if err != nil {
			_ = dir.Unlink(lock)
		}
		return err
	})
}

// setInBox moves a ref or HEAD of the box that is still at old.
func setInBox(box *filetree.Dir, path, old, value string) error {
	if value == "" {
		return deleteInBox(box, path)
	}
	return replaceInBox(box, path, func(dir *filetree.Dir, lock string) error {
		if err := dir.WriteFile(lock, []byte(value+"\n")); err != nil {
			return err
		}
		if now, _ := gitrepo.ReadValue(box, path); now != "" && now != old {
			return errBoxBusy
		}
		return nil
	})
}

func deleteInBox(box *filetree.Dir, path string) error {
	err := replaceInBox(box, "packed-refs", func(dir *filetree.Dir, lock string) error {
		file, err := dir.Create(lock)
		if err != nil {
			return err
		}
		text, _, err := dir.ReadFile("packed-refs", gitrepo.LargestFile)
		if filetree.Absent(err) {
			err = nil
		}
		var kept []byte
		dropping := false
		for line := range bytes.Lines(text) {
			// A line that starts with ^ belongs to the tag before it.
			dropping = bytes.HasSuffix(line, []byte(" "+path+"\n")) || (dropping && line[0] == '^')
			if !dropping {
				kept = append(kept, line...)
			}
		}
		_, writeErr := file.Write(kept)
		return errors.Join(err, writeErr, file.Close())
	})
	if err == nil {
		err = box.At(path, (*filetree.Dir).Unlink)
	}
	if filetree.Absent(err) {
		return nil
	}
	return err
}
