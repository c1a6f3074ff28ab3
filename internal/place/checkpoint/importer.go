package checkpoint

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/git"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/filetree"
)

// An importer writes one tree to the store through a single git fast-import. We read the
// files, and Git never sees the place, so no link is followed and no attribute obeyed.
type importer struct {
	stream *bufio.Writer
	// wait ends the stream, and returns what Git printed.
	wait func() (string, error)
	// size counts the bytes of the files.
	size int64
}

// scratchBranch is where fast-import builds the tree. It is dropped before it would be written.
const scratchBranch = "refs/heads/import"

// importing starts a tree like base, which may be empty. Nothing is stored unless use calls finish.
func (s *Store) importing(ctx context.Context, base string, use func(*importer) error) error {
	reader, writer := io.Pipe()
	var output []byte
	var failure error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		// The store's own Git borrows nothing, so it skips no object that only the user's repository has.
		output, failure = s.own().WithConfig("fastimport.unpackLimit=0", "pack.compression=1").Output(ctx, reader, "fast-import", "--quiet", "--done", "--depth=0")
		_ = reader.Close()
	}()
	im := &importer{stream: bufio.NewWriterSize(writer, 64<<10)}
	im.wait = func() (string, error) {
		_ = writer.Close()
		<-ended
		return string(output), failure
	}
	defer im.wait() //nolint:errcheck // finish has reported it, or use has failed first
	im.printf("commit %s\ncommitter paddock <paddock@invalid> 0 +0000\ndata 0\n", scratchBranch)
	if base != "" && base != git.EmptyTree(base) {
		im.printf("M 040000 %s \"\"\n", base)
	}
	return use(im)
}

// printf leaves a failure to finish, which has Git's reason for it.
func (im *importer) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(im.stream, format, args...)
}

func (im *importer) data(content []byte) {
	im.printf("data %d\n", len(content))
	_, _ = im.stream.Write(content)
	im.printf("\n")
}

func quote(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
}

func (im *importer) remove(paths ...string) {
	for _, path := range paths {
		im.printf("D %s\n", quote(path))
	}
}

// addFile stores a file or link, and says how it found it. The zero entry is one that has gone.
func (im *importer) addFile(root *filetree.Dir, path string) (entry, error) {
	content, mode, stamp, err := readEntry(root, path)
	if err == nil {
		im.printf("M %o inline %s\n", mode, quote(path))
		im.data(content)
		im.size += int64(len(content))
		return entry{saved, stamp}, nil
	}
	im.remove(path)
	switch {
	case filetree.Absent(err):
		return entry{}, nil
	case errors.Is(err, unix.EFBIG):
		return entry{tooLarge, stamp}, nil
	case errors.Is(err, fs.ErrPermission):
		return entry{unreadable, stamp}, nil
	}
	return entry{}, err
}

// readEntry reads a file, or the target of a link. The stamp is from before the reading.
func readEntry(root *filetree.Dir, path string) (content []byte, mode git.Mode, stamp filestamp.Stamp, err error) {
	read := func(dir *filetree.Dir, name string) error {
		stat, err := dir.Stat(name)
		switch {
		case err != nil:
		case filetree.IsLink(&stat):
			var target string
			target, err = dir.Readlink(name)
			content, mode = []byte(target), git.Link
		case filetree.IsRegular(&stat):
			content, stat, err = dir.ReadFile(name, LargestFile)
			mode = git.File
			if stat.Mode&0o100 != 0 {
				mode = git.Executable
			}
		default:
			err = fs.ErrNotExist
		}
		stamp = filestamp.Of(&stat)
		return err
	}
	// A file that is being rewritten may be shorter than it was a moment ago.
	const attempts = 5
	for range attempts {
		if err = root.At(path, read); !errors.Is(err, io.ErrUnexpectedEOF) {
			break
		}
	}
	return content, mode, stamp, err
}

// finish stores a further blob, and returns the tree once all is on disk.
func (im *importer) finish(blob string) (tree string, err error) {
	im.printf("ls \"\"\n\nblob\n")
	im.data([]byte(blob))
	im.printf("reset %s\ndone\n", scratchBranch)
	_ = im.stream.Flush()
	answer, err := im.wait()
	if err != nil {
		return "", err
	}
	// The answer is a line of git ls-tree.
	words := strings.Fields(answer)
	if len(words) < 3 || !git.IsObjectID(words[2]) {
		return "", fmt.Errorf("git fast-import named no tree: %q", answer)
	}
	return words[2], nil
}
