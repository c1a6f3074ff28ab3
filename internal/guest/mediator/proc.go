//go:build linux

package mediator

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A procFolder is /proc, held open. Its path would not do: a nested box can
// rename that mount point, and the mediator's thread changes its root.
type procFolder int

func openProcFolder() (procFolder, error) {
	fd, err := unix.Open("/proc", unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return noFile, fmt.Errorf("open /proc: %w", err)
	}
	return procFolder(fd), nil
}

func (p procFolder) open(name string, flags int) (int, error) {
	return unix.Openat(int(p), name, flags|unix.O_CLOEXEC, 0)
}

func (p procFolder) read(name string) (string, error) {
	fd, err := p.open(name, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}

// ownFile names one of our descriptors within /proc. Most calls refuse a
// descriptor that was opened with O_PATH, but take this name.
func ownFile(fd int) string { return "self/fd/" + strconv.Itoa(fd) }

func (p procFolder) chmod(fd int, mode uint32) error {
	return unix.Fchmodat(int(p), ownFile(fd), mode, 0)
}

// namesIn lists as much of a folder as can be read.
func namesIn(folder int) []string {
	fd, err := unix.Openat(folder, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	listing := os.NewFile(uintptr(fd), "folder")
	defer listing.Close()
	names, _ := listing.Readdirnames(0)
	return names
}

// A processStatus is what we use of /proc/ID/status.
type processStatus struct {
	name         string
	pid, parent  int
	uids, gids   []int // real, effective, saved, and for files
	groups       []int
	umask        uint64
	capabilities uint64 // the effective ones
}

// forFiles is the place, in uids and gids, of the ID that counts for files.
const forFiles = 3

func (p procFolder) status(thread int) (processStatus, error) {
	content, err := p.read(strconv.Itoa(thread) + "/status")
	if err != nil {
		return processStatus{}, err
	}
	var status processStatus
	for line := range strings.Lines(content) {
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		switch key {
		case "Name":
			status.name = value
		case "Umask":
			status.umask, _ = strconv.ParseUint(value, 8, 32)
		case "Tgid":
			status.pid, _ = strconv.Atoi(value)
		case "PPid":
			status.parent, _ = strconv.Atoi(value)
		case "Uid":
			status.uids = numbersIn(value)
		case "Gid":
			status.gids = numbersIn(value)
		case "Groups":
			status.groups = numbersIn(value)
		case "CapEff":
			status.capabilities, _ = strconv.ParseUint(value, 16, 64)
		}
	}
	if len(status.uids) <= forFiles || len(status.gids) <= forFiles {
		return status, unix.ESRCH
	}
	return status, nil
}

func numbersIn(list string) []int {
	var numbers []int
	for field := range strings.FieldsSeq(list) {
		number, _ := strconv.Atoi(field)
		numbers = append(numbers, number)
	}
	return numbers
}
