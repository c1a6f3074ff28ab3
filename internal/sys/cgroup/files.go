package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

func write(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// read returns the number in a file, or the one after key in a file of pairs. A missing one is 0.
func read(dir, name, key string) int64 {
	if dir == "" {
		return 0
	}
	text, _ := readKernelFile(filepath.Join(dir, name))
	fields := strings.Fields(text)
	at := slices.Index(fields, key) + 1
	if at >= len(fields) || key != "" && at == 0 {
		return 0
	}
	number, _ := strconv.ParseInt(fields[at], 10, 64)
	return number
}

// readKernelFile takes less than half the system calls of os.ReadFile, and every boot reads a dozen such files.
func readKernelFile(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	var text strings.Builder
	var chunk [2048]byte
	for {
		length, err := unix.Read(fd, chunk[:])
		if err != nil {
			return "", &os.PathError{Op: "read", Path: path, Err: err}
		}
		if length == 0 {
			return text.String(), nil
		}
		text.Write(chunk[:length])
	}
}
