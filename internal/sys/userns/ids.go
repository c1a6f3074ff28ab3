// Package userns starts this binary again in a user namespace, with the
// invoking user mapped to the box's user.
package userns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"github.com/moby/sys/user"
)

// An Owner is a user and a group, as a box sees them.
type Owner struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
}

// Root is the owner that the invoking user is, unless a box has another user.
var Root = Owner{}

// A span maps consecutive IDs of the namespace to the host's.
type span struct{ inside, outside, count int }

// hostIDs are the host's IDs that we may use, laid out for a namespace whose
// root is the invoking user.
type hostIDs struct{ uids, gids []span }

var available = sync.OnceValue(func() hostIDs {
	ids := hostIDs{[]span{{0, os.Geteuid(), 1}}, []span{{0, os.Getegid(), 1}}}
	if os.Geteuid() == 0 {
		return hostIDs{ownSpans("uid_map", 0), ownSpans("gid_map", os.Getegid())}
	}
	for _, program := range []string{"newuidmap", "newgidmap"} {
		if _, err := exec.LookPath(program); err != nil {
			return ids
		}
	}
	name := os.Getenv("USER")
	if account, err := user.CurrentUser(); err == nil {
		name = account.Name
	}
	uids, gids := subordinate("/etc/subuid", name), subordinate("/etc/subgid", name)
	if len(uids) == 0 || len(gids) == 0 {
		return ids
	}
	return hostIDs{append(ids.uids, uids...), append(ids.gids, gids...)}
})

// ownSpans maps every ID that root has to itself.
func ownSpans(file string, own int) []span {
	mapped, _ := user.ParseIDMapFile("/proc/self/" + file)
	var spans []span
	for _, m := range mapped {
		spans = append(spans, span{int(m.ID), int(m.ID), int(m.Count)})
	}
	return swap(spans, own)
}

func subordinate(file, name string) []span {
	uid := strconv.Itoa(os.Geteuid())
	granted, _ := user.ParseSubIDFileFilter(file, func(s user.SubID) bool { return s.Name == name || s.Name == uid })
	var spans []span
	next := 1
	for _, s := range granted {
		spans = append(spans, span{next, int(s.SubID), int(s.Count)})
		next += int(s.Count)
	}
	return spans
}

// HasRange reports whether a namespace gets more than the one ID.
func HasRange() bool {
	uids := available().uids
	return len(uids) > 1 || (len(uids) == 1 && uids[0].count > 1)
}

// ErrNoRange explains what is missing when a job needs several IDs.
var ErrNoRange = errors.New("this account has no subordinate ID range, so a box has one user only: " +
	"`dabs doctor` or `dim doctor` gives the command that adds one")

// swap exchanges what the IDs 0 and id map to.
func swap(spans []span, id int) []span {
	if id == 0 {
		return spans
	}
	var swapped []span
	for _, s := range spans {
		for s.count > 0 {
			piece := s
			switch {
			case s.inside == 0:
				piece.inside, piece.count = id, 1
			case s.inside == id:
				piece.inside, piece.count = 0, 1
			case s.inside < id:
				piece.count = min(s.count, id-s.inside)
			}
			swapped = append(swapped, piece)
			s = span{s.inside + piece.count, s.outside + piece.count, s.count - piece.count}
		}
	}
	return swapped
}

func formatSpans(spans []span) string {
	var text strings.Builder
	for _, s := range spans {
		fmt.Fprintln(&text, s.inside, s.outside, s.count)
	}
	return text.String()
}

// startMaps gives the namespace of pid its IDs. The invoking user becomes
// owner, and root takes the host ID that owner would have had.
func startMaps(pid int, owner Owner) (wait func() error) {
	ids := available()
	uids, gids := formatSpans(swap(ids.uids, owner.UID)), formatSpans(swap(ids.gids, owner.GID))
	if os.Geteuid() != 0 && HasRange() {
		uidsMapped, gidsMapped := startMapper("newuidmap", pid, uids), startMapper("newgidmap", pid, gids)
		return func() error {
			uidsErr := uidsMapped()
			gidsErr := gidsMapped() // even after a failure, or its process would not be reaped
			return errors.Join(uidsErr, gidsErr)
		}
	}
	return func() error { return writeMaps(pid, uids, gids) }
}

func writeMaps(pid int, uids, gids string) error {
	proc := "/proc/" + strconv.Itoa(pid)
	if os.Geteuid() != 0 {
		if err := os.WriteFile(proc+"/setgroups", []byte("deny"), 0); err != nil {
			return err
		}
	}
	if err := os.WriteFile(proc+"/uid_map", []byte(uids), 0); err != nil {
		return err
	}
	return os.WriteFile(proc+"/gid_map", []byte(gids), 0)
}

func startMapper(program string, pid int, spans string) (wait func() error) {
	var complaint strings.Builder
	mapper := exec.Command(program, append([]string{strconv.Itoa(pid)}, strings.Fields(spans)...)...)
	mapper.Stderr = &complaint
	err := mapper.Start()
	return func() error {
		if err == nil {
			err = mapper.Wait()
		}
		if err != nil {
			return fmt.Errorf("%s failed (check this account's lines in /etc/subuid and /etc/subgid): %s: %w",
				program, strings.TrimSpace(complaint.String()), err)
		}
		return nil
	}
}
