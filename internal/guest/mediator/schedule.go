//go:build linux

package mediator

import (
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"paddock/internal/sys/filestamp"
)

// A reclaimSchedule decides when init reclaims the files in the user's folders.
// No rule on system calls could stop another user of the box, as under sudo, from creating one.
// A reclaim reads every folder, so only a box that gave cause pays for one.
//
// The methods do nothing for nil, which stands for a box without such folders.
type reclaimSchedule struct {
	mediator *Mediator
	// folders are the user's, held open since before a command could move them.
	folders []int

	reclaiming sync.Mutex

	mutex     sync.Mutex
	since     time.Time // zero while there is no cause
	lastCause time.Time
	watching  bool
}

// quietTime is how long after a cause its process is sure to show in /proc, or its file to exist.
const quietTime = 500 * time.Millisecond

func newReclaimSchedule(m *Mediator) *reclaimSchedule {
	s := &reclaimSchedule{mediator: m}
	for _, folder := range m.UsersFolders {
		if fd, err := unix.Open(string(folder.Target), unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
			s.folders = append(s.folders, fd)
		}
	}
	if s.alwaysSuspect() {
		s.openRecord()
	}
	return s
}

// alwaysSuspect is true where init does not hear of every cause: if the filter has no
// listener, and in a nested box, whose engine is not under the filter and whose
// overlays copy files, owners and bits without a system call.
func (s *reclaimSchedule) alwaysSuspect() bool {
	return s.mediator.listener == noFile || s.mediator.Nested
}

// openRecord notes on the host that a reclaim is due, in case the box is killed before it.
func (s *reclaimSchedule) openRecord() {
	s.since = time.Unix(0, filestamp.Now())
	order := pendingReclaim{Since: s.since, ByRoot: s.mediator.ByRoot}
	for _, folder := range s.mediator.UsersFolders {
		order.Folders = append(order.Folders, folder.Source)
	}
	// On a full disk init still reclaims, for as long as it lives.
	if content, err := json.Marshal(order); err == nil {
		_, _ = s.mediator.Record.WriteAt(content, 0)
	}
}

// suspect is called before a system call that may lead to a file of another owner.
func (s *reclaimSchedule) suspect() {
	if s == nil {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lastCause = time.Now()
	if s.since.IsZero() {
		s.openRecord()
	}
	if !s.watching {
		s.watching = true
		go s.watch()
	}
}

// watch reclaims as soon as the other users have gone, since a command may run for hours.
func (s *reclaimSchedule) watch() {
	pause := quietTime
	for {
		time.Sleep(pause)
		started := time.Now()
		if len(s.otherUsers()) == 0 {
			s.reclaim(nil)
			if s.closeIfQuietSince(started.Add(-quietTime)) {
				return
			}
		}
		// However large the folders, this takes a small share of a processor.
		pause = max(quietTime, 20*time.Since(started))
	}
}

func (s *reclaimSchedule) closeIfQuietSince(moment time.Time) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.lastCause.After(moment) {
		return false
	}
	s.watching = false
	if !s.alwaysSuspect() {
		s.since = time.Time{}
		_ = s.mediator.Record.Truncate(0)
	}
	return true
}

// commandEnded reclaims at once, so that whoever waits for the command finds its files in order.
func (s *reclaimSchedule) commandEnded() {
	if s == nil {
		return
	}
	s.mutex.Lock()
	hasCause := s.watching || s.mediator.listener == noFile
	s.mutex.Unlock()
	if !hasCause && !s.mediator.EngineHasRun() {
		return
	}
	// A server that still runs needs to own its files. Root does not.
	s.reclaim(slices.DeleteFunc(s.otherUsers(), func(uid int) bool { return uid == 0 }))
}

// otherUsers lists those, besides the box's user, who have a process in the box.
func (s *reclaimSchedule) otherUsers() []int {
	var others []int
	for _, name := range namesIn(int(s.mediator.proc)) {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		status, _ := s.mediator.proc.status(pid)
		for _, uid := range status.uids {
			if uid != s.mediator.User.UID && !slices.Contains(others, uid) {
				others = append(others, uid)
			}
		}
	}
	return others
}

func (s *reclaimSchedule) reclaim(exempt []int) {
	s.reclaiming.Lock()
	defer s.reclaiming.Unlock()
	s.mutex.Lock()
	since := s.since
	s.mutex.Unlock()
	if since.IsZero() {
		return
	}
	for _, folder := range s.folders {
		reclaim{proc: s.mediator.proc, user: s.mediator.User, since: since, exempt: exempt, byRoot: s.mediator.ByRoot}.run(folder)
	}
}
