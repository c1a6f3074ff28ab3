package userns

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/wire"
)

// A Job is work on files that belong to any of a box's users. It runs as the
// root of a user namespace, where IDs mean what they mean in an image. Its
// Role must be among those given to Become.
type Job[In, Out any] struct {
	Name string
	Do   func(input In, files []*os.File) (Out, error)
}

type jobResult[Out any] struct {
	Output Out
	Error  string
}

// Run does the job, handing it the given open files.
func (t Job[In, Out]) Run(ctx context.Context, input In, files ...*os.File) (Out, error) {
	if os.Geteuid() == 0 {
		return t.Do(input, files)
	}
	return t.runInNamespace(ctx, input, files)
}

// Role is the child's side of Run.
func (t Job[In, Out]) Role() Role {
	return Role{t.Name, func(parent *wire.Conn) error {
		input, files, err := wire.Receive[In](parent)
		if err != nil {
			return err
		}
		go func() {
			// The parent's locks die with it, so the work must too.
			_, _, _ = wire.Receive[struct{}](parent)
			os.Exit(1)
		}()
		var result jobResult[Out]
		if result.Output, err = t.Do(input, files); err != nil {
			result.Error = err.Error()
		}
		return wire.Send(parent, result)
	}}
}

var removal = Job[[]string, struct{}]{"paddock-remove", func(paths []string, _ []*os.File) (struct{}, error) {
	var failures error
	for _, path := range paths {
		if runtime.GOOS != "linux" {
			openFolders(path)
		}
		err := os.RemoveAll(path)
		failures = errors.Join(failures, err)
	}
	return struct{}{}, failures
}}

// RemoveAll deletes trees, given by absolute path, in which a box may have
// left other owners and unwritable directories.
func RemoveAll(paths ...string) error {
	var failures error
	denied := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		err := os.RemoveAll(path)
		if errors.Is(err, fs.ErrPermission) {
			return false
		}
		failures = errors.Join(failures, err)
		return true
	})
	if len(denied) > 0 {
		_, err := removal.Run(context.Background(), denied)
		failures = errors.Join(failures, err)
	}
	return failures
}

// openFolders makes a tree deletable on macOS, which has no user namespace in
// which we could ignore its modes.
func openFolders(tree string) {
	_ = filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
}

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
