package doctor

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/moby/sys/user"
)

// rangeFix is the command that gives this account a subordinate ID range.
func rangeFix() string {
	account, _ := user.CurrentUser()
	uids, _ := user.ParseSubIDFile("/etc/subuid")
	gids, _ := user.ParseSubIDFile("/etc/subgid")
	_, missing := exec.LookPath("newuidmap")
	return thisSystem().rangeFixFor(cmp.Or(account.Name, os.Getenv("USER")), os.Geteuid(), uids, gids, missing == nil)
}

// rangeFixFor picks a range above all that are given out: accounts whose
// ranges overlap can read each other's boxes.
func (s system) rangeFixFor(name string, uid int, uids, gids []user.SubID, hasMapper bool) string {
	if s.family == nixOS {
		return inNixOS(fmt.Sprintf("users.users.%q.autoSubUidGidRange = true;", name))
	}
	const size = 65536
	first, lists := int64(100000), 0
	for _, given := range [][]user.SubID{uids, gids} {
		listed := 0
		for _, span := range given {
			first = max(first, span.SubID+span.Count)
			if span.Name == name || span.Name == strconv.Itoa(uid) {
				listed = 1
			}
		}
		lists += listed
	}
	var steps []string
	if !hasMapper || lists == 2 {
		steps = append(steps, s.installMapper())
	}
	if lists < 2 {
		steps = append(steps, fmt.Sprintf("sudo usermod --add-subuids %d-%d --add-subgids %[1]d-%[2]d %s", first, first+size-1, name))
	}
	return strings.Join(steps, " && ")
}
