package finder

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/git"
	"paddock/internal/git/gitindex"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
)

// withoutIntactLargeFiles drops, from the lines of a status, the files that have the
// content which their Git LFS pointer names. Without the filter, Git takes such a
// file for modified as soon as its times change. What cannot be checked stays.
func withoutIntactLargeFiles(ctx context.Context, view gitrepo.Scratch, tree string, lines []string) []string {
	const modified = " M "
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, modified) }) {
		return lines
	}
	listed := map[string]bool{}
	for _, line := range lines {
		listed[line] = true
	}
	index, _ := gitindex.Read(filepath.Join(view.Dir, "index"), view.HashSize)
	var suspects []gitindex.Entry
	var ids []string
	for _, entry := range index.Entries {
		if listed[modified+string(entry.Path)] && entry.Mode().IsFile() {
			suspects = append(suspects, entry)
			ids = append(ids, entry.ID())
		}
	}
	_ = filetree.Walk(tree, func(root *filetree.Dir) error {
		return view.EachBlob(ctx, ids, git.LargestPointer, func(i int, pointer []byte) {
			if fitsPointer(root, suspects[i], string(pointer)) {
				delete(listed, modified+string(suspects[i].Path))
			}
		})
	})
	return slices.DeleteFunc(lines, func(line string) bool { return !listed[line] })
}

func fitsPointer(root *filetree.Dir, entry gitindex.Entry, pointer string) bool {
	name, size := git.ParsePointer(pointer)
	stat := filetree.StatAt(root, string(entry.Path))
	if name == "" || stat.Size != size || (stat.Mode&0o100 != 0) != (entry.Mode() == git.Executable) {
		return false
	}
	file, err := root.OpenFile(string(entry.Path))
	if err != nil {
		return false
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, io.LimitReader(file, size))
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == name
}
