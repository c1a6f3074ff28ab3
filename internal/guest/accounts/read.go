package accounts

import (
	"io"
	"os"
	"slices"
	"syscall"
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
			return Read(root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0))
		}
	}
	return ""
}

// Read takes the result of opening one of the two files, which a box may have
// made into anything, and closes it.
func Read(file *os.File, err error) string {
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(file, largestFile))
	return string(data)
}
