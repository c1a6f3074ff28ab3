package userns

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Paths travel as bytes, since they need not be UTF-8.
var renaming = Job[[2][]byte, struct{}]{"paddock-rename", func(paths [2][]byte, _ []*os.File) (struct{}, error) {
	return struct{}{}, unix.Rename(string(paths[0]), string(paths[1]))
}}

// Rename moves a folder, given by absolute path, that a box may have given to
// another owner or made unwritable. It may replace an empty folder.
func Rename(from, to string) error {
	err := unix.Rename(from, to)
	if errors.Is(err, fs.ErrPermission) {
		_, err = renaming.Run(context.Background(), [2][]byte{[]byte(from), []byte(to)})
	}
	if err != nil {
		return &os.LinkError{Op: "move", Old: from, New: to, Err: err}
	}
	return nil
}
