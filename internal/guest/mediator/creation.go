//go:build linux

package mediator

import (
	"encoding/binary"
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// creatingFlags are those with which open heeds its mode.
const creatingFlags = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY

// createFile is asked only about a mode with a set-ID bit. The kernel cannot be
// told to leave the bit out, so init opens the file and hands it to the caller.
func (c caller) createFile(call watchedCall) error {
	how := unix.OpenHow{Flags: unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC, Mode: c.argument(call.value) & 0o7777}
	if call.openFlags != 0 {
		how.Flags = uint64(uint32(c.argument(call.openFlags)))
	}
	if how.Flags&unix.O_PATH != 0 {
		return errContinue // this overrides the other flags, and creates nothing
	}
	return c.openFor(call, how)
}

// openByRequest is asked about each openat2 of a nested box. A caller that
// changes its request after init has read it gains an empty file, until the next reclaim.
func (c caller) openByRequest(call watchedCall) error {
	request, err := c.readBytes(call.value, unix.SizeofOpenHow)
	if err != nil {
		return errContinue
	}
	var how unix.OpenHow
	_, err = binary.Decode(request, binary.NativeEndian, &how)
	if err != nil || how.Flags&creatingFlags == 0 || how.Mode&setIDBits == 0 {
		return errContinue
	}
	return c.openFor(call, how)
}

// openFor creates a file without set-ID bits, and adds them once it proves to be the box's own.
func (c caller) openFor(call watchedCall, how unix.OpenHow) error {
	name, err := c.fileNameIn(call, how.Resolve)
	if err != nil {
		return err
	}
	bits := uint32(how.Mode) & setIDBits
	how.Mode &^= setIDBits
	file, isNew := noFile, false
	err = c.lookUp(name, c.asCaller, func(start int) (err error) {
		if name.path == "" {
			file, err = c.reopen(start, how.Flags)
			return err
		}
		file, isNew, err = c.openOrCreate(start, name.path, how)
		return err
	})
	if err != nil {
		return err
	}
	defer unix.Close(file)
	if isNew && !c.inUsersFolder(file) {
		if err := c.asCaller(func() error { return addModeBits(file, bits) }); err != nil {
			return err
		}
	}
	return c.giveFile(file, uint32(how.Flags)&unix.O_CLOEXEC)
}

func addModeBits(file int, bits uint32) error {
	var stat unix.Stat_t
	if err := unix.Fstat(file, &stat); err != nil {
		return err
	}
	return unix.Fchmod(file, stat.Mode&0o7777|bits)
}

// openOrCreate does in steps what open does in one, so that init never opens a
// file that was there before without having looked at it.
func (c caller) openOrCreate(start int, name string, how unix.OpenHow) (file int, isNew bool, err error) {
	const mostLinks = 40
	how.Resolve |= unix.RESOLVE_NO_MAGICLINKS
	create := how
	create.Flags |= unix.O_CLOEXEC
	if how.Flags&unix.O_CREAT != 0 {
		create.Flags |= unix.O_EXCL
	}
	find := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC | how.Flags&unix.O_NOFOLLOW, Resolve: how.Resolve}
	for range mostLinks {
		file, err = unix.Openat2(start, name, &create)
		if !errors.Is(err, unix.EEXIST) || how.Flags&unix.O_EXCL != 0 {
			return file, true, err
		}
		found, err := unix.Openat2(start, name, &find)
		if err == nil {
			file, err = c.reopen(found, how.Flags)
			_ = unix.Close(found)
			return file, false, err
		}
		if !errors.Is(err, unix.ENOENT) {
			return noFile, false, err
		}
		name = linkTarget(start, name)
	}
	return noFile, false, unix.ELOOP
}

// linkTarget returns where a link leads, or the name itself if that is no link.
func linkTarget(start int, name string) string {
	buffer := make([]byte, unix.PathMax)
	length, err := unix.Readlinkat(start, name, buffer)
	if err != nil {
		return name
	}
	target := string(buffer[:length])
	if path.IsAbs(target) {
		return target
	}
	folder, _ := path.Split(name)
	return folder + target
}

// reopen opens a file that was found with O_PATH.
func (c caller) reopen(found int, flags uint64) (int, error) {
	if flags&unix.O_EXCL != 0 {
		return noFile, unix.EEXIST
	}
	if err := checkOrdinary(found); err != nil {
		return noFile, err
	}
	// Without O_NONBLOCK, a lease on the file would hold init up.
	file, err := c.mediator.proc.open(ownFile(found), int(flags)&^(unix.O_CREAT|unix.O_NOFOLLOW)|unix.O_NONBLOCK)
	if err == nil && flags&unix.O_NONBLOCK == 0 {
		_ = unix.SetNonblock(file, false)
	}
	return file, err
}

// checkOrdinary refuses a file for which it matters who opens it: /proc/self/mem
// and /dev/tty would be init's, and a pipe would keep init waiting.
func checkOrdinary(file int) error {
	const memoryDevices = 1 // such as /dev/null
	var stat unix.Stat_t
	if err := unix.Fstat(file, &stat); err != nil {
		return err
	}
	var filesystem unix.Statfs_t
	if err := unix.Fstatfs(file, &filesystem); err != nil {
		return err
	}
	switch filesystem.Type {
	case unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC:
		return unix.EPERM
	}
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFREG, kind == unix.S_IFCHR && unix.Major(stat.Rdev) == memoryDevices:
		return nil
	case kind == unix.S_IFDIR:
		return unix.EISDIR
	case kind == unix.S_IFLNK:
		return unix.ELOOP
	}
	return unix.EPERM
}

// makeNode is asked only about a mode with a set-ID bit.
func (c caller) makeNode(call watchedCall) error {
	name, err := c.fileNameIn(call, 0)
	if err != nil {
		return err
	}
	parent, _ := path.Split(strings.TrimRight(name.path, "/"))
	last := name.path[len(parent):]
	if strings.Trim(last, "/") == "" {
		return unix.EEXIST // the root, or an open file
	}
	name.path = parent
	folder, err := c.openNamed(name, c.asCaller)
	if err != nil {
		return err
	}
	defer unix.Close(folder)
	mode, device := uint32(c.argument(call.value)), int(uint32(c.argument(call.value+1)))
	if c.inUsersFolder(folder) {
		mode &^= setIDBits
	}
	return c.asCaller(func() error { return unix.Mknodat(folder, last, mode, device) })
}
