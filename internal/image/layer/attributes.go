package layer

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/moby/sys/user"
	"golang.org/x/sys/unix"

	"paddock/internal/sys/userns"
)

// entry describes a node for a writer: in full, or without owner and attributes.
func (n *Node) entry(full bool) (e entry, err error) {
	e = entry{mode: n.Mode, modified: unix.NsecToTimespec(n.Stamp.Modified)}
	if full {
		e.owner = userns.Owner{UID: int(n.UID), GID: int(n.GID)}
	}
	switch {
	case n.IsSymlink():
		e.target, err = n.Readlink()
	case full && (n.IsRegular() || n.IsDir()):
		e.xattrs, err = n.xattrs()
	}
	return e, err
}

func (n *Node) xattrs() (map[string]string, error) {
	fd, err := n.open()
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	names, err := readSized(func(buffer []byte) (int, error) { return unix.Flistxattr(fd, buffer) })
	if names == "" || errors.Is(err, unix.ENOTSUP) {
		return nil, nil
	}
	xattrs := map[string]string{}
	for name := range strings.SplitSeq(names, "\x00") {
		if err == nil && belongsInImage(name) {
			xattrs[name], err = readSized(func(buffer []byte) (int, error) { return unix.Fgetxattr(fd, name, buffer) })
		}
	}
	return xattrs, pathError("read the attributes of", n.Path, err)
}

func readSized(read func(buffer []byte) (int, error)) (string, error) {
	size, err := read(nil)
	if err != nil || size == 0 {
		return "", err
	}
	buffer := make([]byte, size)
	size, err = read(buffer)
	return string(buffer[:max(size, 0)]), err
}

// owner reads USER[:GROUP] with the image's own accounts. A user's group is
// the one of its account, or its number again.
func (v *View) owner(spec string) (owner userns.Owner, err error) {
	name, group, _ := strings.Cut(spec, ":")
	if id, err := strconv.ParseUint(name, 10, 31); err == nil {
		owner = userns.Owner{UID: int(id), GID: int(id)}
	} else if name != "" && name != "root" {
		account, err := findAccount(v, "/etc/passwd", name, user.ParsePasswdFilter, func(u user.User) bool { return u.Name == name })
		if err != nil {
			return owner, err
		}
		owner = userns.Owner{UID: account.Uid, GID: account.Gid}
	}
	if id, err := strconv.ParseUint(group, 10, 31); err == nil || group == "root" {
		owner.GID = int(id)
	} else if group != "" {
		account, err := findAccount(v, "/etc/group", group, user.ParseGroupFilter, func(g user.Group) bool { return g.Name == group })
		if err != nil {
			return owner, err
		}
		owner.GID = account.Gid
	}
	return owner, nil
}

func findAccount[T any](v *View, file, name string, parse func(io.Reader, func(T) bool) ([]T, error), wanted func(T) bool) (T, error) {
	const largestFile = 16 << 20
	var none T
	if node, _, _ := v.Resolve(file); node.IsRegular() {
		content, err := node.Open()
		if err != nil {
			return none, err
		}
		defer content.Close()
		if accounts, _ := parse(io.LimitReader(content, largestFile), wanted); len(accounts) > 0 {
			return accounts[0], nil
		}
	}
	return none, fmt.Errorf("the image's %s has no %q: add it in an earlier step, or give a number", file, name)
}
