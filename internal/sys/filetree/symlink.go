package filetree

import "golang.org/x/sys/unix"

// Symlink makes a new link in d itself.
func (d *Dir) Symlink(target, name string) error {
	return d.failure("create", name, unix.Symlinkat(target, d.fd, name))
}

// LinkFrom gives the file at path a second name in d itself.
func (d *Dir) LinkFrom(path, name string) error {
	return d.failure("link", name, unix.Linkat(unix.AT_FDCWD, path, d.fd, name, 0))
}
