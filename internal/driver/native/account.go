//go:build linux

package native

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/user"

	"paddock/internal/driver"
	"paddock/internal/userns"
)

const (
	firstOrdinaryID = 1000
	highestID       = 65535 // a usual subordinate range ends here
	largestAccounts = 4 << 20
)

// accounts are a box's user, and the files that must be laid over the image for
// that user to exist.
type accounts struct {
	user  account
	files []entry
}

func accountsOf(spec driver.Spec) (accounts, error) {
	imagePasswd, imageGroup := readLayered(spec.Image.Layers, "etc/passwd"), readLayered(spec.Image.Layers, "etc/group")
	passwd, group := imagePasswd, imageGroup
	if spec.Image.Host {
		passwd = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"
		group = "root:x:0:\nnogroup:x:65534:\n"
	}
	passwd, group = withAccount(spec.User, passwd, group)
	found, err := findAccount(spec.User, passwd, group)
	if err != nil {
		return accounts{}, err
	}
	if max(found.UID, found.GID) > highestID {
		return accounts{}, fmt.Errorf("user %q has an ID above %d: set user: to a lower one", spec.User, highestID)
	}
	result := accounts{user: found}
	if passwd != imagePasswd {
		result.files = append(result.files, fileEntry("/etc/passwd", passwd))
	}
	if group != imageGroup {
		result.files = append(result.files, fileEntry("/etc/group", group))
	}
	return result, nil
}

// readLayered reads a file from the highest layer that has it.
func readLayered(layers []string, name string) string {
	for _, layer := range slices.Backward(layers) {
		root, err := os.OpenRoot(layer)
		if err != nil {
			continue
		}
		defer root.Close()
		if _, err := root.Lstat(name); err == nil {
			return readAccounts(root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0))
		}
	}
	return ""
}

func readAccounts(file *os.File, err error) string {
	if err != nil {
		return ""
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := io.ReadAll(io.LimitReader(file, largestAccounts))
	return string(data)
}

// withAccount adds the user if the image lacks it: git, ssh and many runtimes
// fail for an ID without a name.
func withAccount(spec, passwd, group string) (string, string) {
	name, _, _ := strings.Cut(spec, ":")
	users, _ := user.ParsePasswd(strings.NewReader(passwd))
	hasID := func(id int) bool { return slices.ContainsFunc(users, func(u user.User) bool { return u.Uid == id }) }
	id, err := strconv.Atoi(name)
	home := "/home/" + name
	switch {
	case name == "" || slices.ContainsFunc(users, func(u user.User) bool { return u.Name == name }):
		return passwd, group
	case name == "root":
		id, home = 0, "/root"
	case err != nil:
		for id = firstOrdinaryID; hasID(id); {
			id++
		}
	case id == 0 || hasID(id):
		return passwd, group
	default:
		name, home = "user"+name, "/home/user"+name
	}
	passwd = appendLine(passwd, fmt.Sprintf("%s:x:%d:%[2]d::%s:/bin/sh", name, id, home))
	if taken, _ := user.ParseGroupFilter(strings.NewReader(group), func(g user.Group) bool { return g.Gid == id }); len(taken) == 0 {
		group = appendLine(group, fmt.Sprintf("%s:x:%d:", name, id))
	}
	return passwd, group
}

func appendLine(file, line string) string {
	return strings.TrimLeft(strings.TrimRight(file, "\n")+"\n"+line+"\n", "\n")
}

// findAccount resolves NAME|UID[:GROUP|GID]; empty is root.
func findAccount(spec, passwd, group string) (account, error) {
	found, err := user.GetExecUser(spec, &user.ExecUser{}, strings.NewReader(passwd), strings.NewReader(group))
	if err != nil {
		return account{}, fmt.Errorf("the box has no user %q (%w): use a number, or a name from its /etc/passwd and /etc/group", spec, err)
	}
	result := account{Owner: userns.Owner{UID: found.Uid, GID: found.Gid}, Home: text(found.Home)}
	for _, gid := range found.Sgids {
		result.Groups = append(result.Groups, uint32(gid))
	}
	if named, _ := user.ParsePasswdFilter(strings.NewReader(passwd), func(u user.User) bool { return u.Uid == found.Uid }); len(named) > 0 {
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
