package accounts

import (
	"os"
	"slices"
	"syscall"

	"paddock/internal/sys/filetree"
)

const largestFile = 4 << 20

// ReadLayered reads one of the two files from the highest layer that has it.
func ReadLayered(layers []string, name string) string {
	for _, layer := range slices.Backward(layers) {
		root, err := os.OpenRoot(layer)
		if err != nil {
			continue
		}
		defer root.Close()
		if _, err := root.Lstat(name); err == nil {
			return readIn(root, name)
		}
	}
	return ""
}

func readIn(root *os.Root, name string) string {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := filetree.ReadOpen(file, largestFile)
	return string(content)
}

// ReadOwn reads the two files from inside a box, which may have made them into anything.
func ReadOwn() Files {
	passwd, _ := filetree.ReadRegular("/etc/passwd", largestFile)
	group, _ := filetree.ReadRegular("/etc/group", largestFile)
	return Files{string(passwd), string(group)}
}
