package accounts

import (
	"testing"

	"paddock/internal/sys/userns"
)

func TestSettleGivesTheUserTheMountsOwner(t *testing.T) {
	image := Files{Passwd: "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n", Group: "root:x:0:\napp:x:1000:\n"}
	for _, spec := range []string{"", "root", "app", "1000", "new", "4321"} {
		for _, owner := range []userns.Owner{{UID: 1000, GID: 1000}, {UID: 501, GID: 20}} {
			files, user, err := image.Assign(spec, &owner)
			if err != nil || user.UID != owner.UID {
				t.Fatalf("%q with %v became %+v: %v", spec, owner, user, err)
			}
			if named, err := files.Find(user.Name); err != nil || named.UID != owner.UID || named.Home != user.Home {
				t.Errorf("%q with %v: its name leads to %+v (%v)", spec, owner, named, err)
			}
			// A persistent box does this at each boot.
			if again, _, _ := files.Assign(spec, &owner); again != files {
				t.Errorf("%q with %v: a second boot changes %q to %q", spec, owner, files, again)
			}
		}
	}
	for spec, owner := range map[string]userns.Owner{"app": userns.Root, "root": {UID: UnmappedID}} {
		if _, _, err := image.Assign(spec, &owner); err == nil {
			t.Errorf("%q could not write to mounts of %v, and was let through", spec, owner)
		}
	}
}
