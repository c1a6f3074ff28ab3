//go:build linux

package native

import (
	"fmt"

	"paddock/internal/driver"
	"paddock/internal/guest"
	"paddock/internal/guest/accounts"
	"paddock/internal/guest/rootfs"
)

const highestID = 65535 // a usual subordinate range ends here

// A boxUser comes with the files that must be laid over the image for it to exist.
type boxUser struct {
	user  accounts.Account
	files []rootfs.Entry
}

func accountsOf(spec driver.Spec) (boxUser, error) {
	image := accounts.Files{Passwd: accounts.ReadLayered(spec.Image.Layers, "etc/passwd"), Group: accounts.ReadLayered(spec.Image.Layers, "etc/group")}
	files := image
	if spec.Image.Host {
		files.Passwd = "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"
		files.Group = "root:x:0:\nnogroup:x:65534:\n"
	}
	files = files.With(spec.User)
	found, err := files.Find(spec.User)
	if err != nil {
		return boxUser{}, err
	}
	if !spec.Image.Exact {
		files = files.Naming(found)
		found, err = files.Find(spec.User)
		if err != nil {
			return boxUser{}, err
		}
	}
	if max(found.UID, found.GID) > highestID {
		return boxUser{}, fmt.Errorf("user %q has an ID above %d: set user: to a lower one", spec.User, highestID)
	}
	return boxUser{found, guest.AccountFiles(image, files)}, nil
}
