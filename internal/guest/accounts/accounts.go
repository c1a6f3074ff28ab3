// Package accounts finds a box's user in the text of its /etc/passwd and
// /etc/group, and adds one that is missing.
package accounts

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/user"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/userns"
)

const (
	firstOrdinaryID = 1000
	// UnmappedID owns the files whose real owner a user namespace lacks.
	UnmappedID = 65534
)

// Files are the contents of /etc/passwd and /etc/group.
type Files struct{ Passwd, Group string }

// An Account is who a command runs as.
type Account struct {
	userns.Owner
	Groups []uint32
	Name   string
	Home   string
}

// With adds the user if the image lacks it: git, ssh and many runtimes fail for
// an ID without a name.
func (f Files) With(spec string) Files {
	name, _, _ := strings.Cut(spec, ":")
	users, _ := user.ParsePasswd(strings.NewReader(f.Passwd))
	hasID := func(id int) bool { return slices.ContainsFunc(users, func(u user.User) bool { return u.Uid == id }) }
	id, err := strconv.Atoi(name)
	home := "/home/" + name
	switch {
	case name == "" || slices.ContainsFunc(users, func(u user.User) bool { return u.Name == name }):
		return f
	case name == "root":
		id, home = 0, "/root"
	case err != nil:
		for id = firstOrdinaryID; hasID(id); {
			id++
		}
	case id == 0 || hasID(id):
		return f
	default:
		name, home = "user"+name, "/home/user"+name
	}
	f.Passwd = appendLine(f.Passwd, passwdLine(name, userns.Owner{UID: id, GID: id}, home))
	return f.withGroup(name, id)
}

// Naming gives the IDs of an account names, where they have none.
func (f Files) Naming(account Account) Files {
	if account.Name == "" && account.UID == 0 {
		f = f.With("root")
	}
	if account.GID == 0 {
		return f.withGroup("root", 0)
	}
	return f.withGroup("group"+strconv.Itoa(account.GID), account.GID)
}

func passwdLine(name string, ids userns.Owner, home string) string {
	return fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh", name, ids.UID, ids.GID, home)
}

func (f Files) withGroup(name string, id int) Files {
	if taken, _ := user.ParseGroupFilter(strings.NewReader(f.Group), func(g user.Group) bool { return g.Gid == id }); len(taken) == 0 {
		f.Group = appendLine(f.Group, fmt.Sprintf("%s:x:%d:", name, id))
	}
	return f
}

func appendLine(file, line string) string {
	return strings.TrimLeft(strings.TrimRight(file, "\n")+"\n"+line+"\n", "\n")
}

// Find resolves NAME|UID[:GROUP|GID]; empty is root.
func (f Files) Find(spec string) (Account, error) {
	found, err := user.GetExecUser(spec, &user.ExecUser{}, strings.NewReader(f.Passwd), strings.NewReader(f.Group))
	if err != nil {
		return Account{}, fmt.Errorf("the box has no user %q (%w): use a number, or a name from its /etc/passwd and /etc/group", spec, err)
	}
	result := Account{Owner: userns.Owner{UID: found.Uid, GID: found.Gid}, Home: found.Home}
	for _, gid := range found.Sgids {
		result.Groups = append(result.Groups, uint32(gid))
	}
	if named, _ := user.ParsePasswdFilter(strings.NewReader(f.Passwd), func(u user.User) bool { return u.Uid == found.Uid }); len(named) > 0 {
		result.Name = named[0].Name
	}
	if !strings.HasPrefix(found.Home, "/") {
		result.Home = "/"
		if found.Uid == 0 {
			result.Home = "/root"
		}
	}
	return result, nil
}

// Assign adds and finds the user of a box whose IDs Paddock cannot map. If the box
// can write to mounts, owner is whose they seem to be in there, and the user
// takes those IDs, so that its files belong to the invoking user on the host.
func (f Files) Assign(spec string, owner *userns.Owner) (Files, Account, error) {
	f = f.With(spec)
	found, err := f.Find(spec)
	switch {
	case err != nil || owner == nil || owner.UID == found.UID:
		return f, found, err
	case owner.UID == 0:
		return f, found, fmt.Errorf("the user %q could not write to the box's mounts, which this engine shows as root's: "+
			"set `user: root`, or use the target local or rootless Podman", spec)
	case owner.UID == UnmappedID:
		return f, found, errors.New("this engine remaps user IDs, so the box could not write to its mounts: use the target local")
	case found.UID == 0 || found.Name == "":
		found.Name = "user" + strconv.Itoa(owner.UID)
	}
	found.Owner, found.Groups = *owner, nil
	// The first line wins every look-up, by name or by number.
	if line := passwdLine(found.Name, *owner, found.Home) + "\n"; !strings.HasPrefix(f.Passwd, line) {
		f.Passwd = line + f.Passwd
	}
	return f.withGroup(found.Name, owner.GID), found, nil
}

const largestFile = 4 << 20

// ReadLayered reads one of the two files from the highest layer that has it.
func ReadLayered(layers []string, name string) string {
	for _, layer := range slices.Backward(layers) {
		root, err := os.OpenRoot(layer)
		if err != nil {
			continue
		}
		defer root.Close()
		if _, err := root.Lstat(name); err != nil {
			continue
		}
		file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return ""
		}
		defer file.Close()
		content, _ := filetree.ReadOpen(file, largestFile)
		return string(content)
	}
	return ""
}

// ReadOwn reads the two files from inside a box, which may have made them into anything.
func ReadOwn() Files { return ReadBelow("") }

// ReadBelow is ReadOwn for a container of the box, given its root.
func ReadBelow(root string) Files {
	passwd, _ := filetree.ReadRegular(root+"/etc/passwd", largestFile)
	group, _ := filetree.ReadRegular(root+"/etc/group", largestFile)
	return Files{string(passwd), string(group)}
}
