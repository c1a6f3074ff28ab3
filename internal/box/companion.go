package box

import (
	"paddock/internal/box/login"
	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/place/privategit"
	"paddock/internal/sys/memory"
)

// CompanionOf is for the spec of a box that shares a repository or an agent's login.
func CompanionOf(box node.Node) driver.Companion {
	return driver.Companion{Job: companionJob(), Dir: box.Folder}
}

// companionJob carries a running box's Git work to the repositories that it shares,
// and disarms those that it makes. It also keeps the login of its agent current.
func companionJob() driver.CompanionJob {
	start := func(folder string) (stop func()) {
		stopGit := privategit.Watch(gitDirOf(node.Node{Folder: folder}))
		stopLogin := login.Watch(folder)
		// Both look at files now and then, which leaves garbage even while the box idles.
		stopTrimming := memory.KeepTrimmed()
		return func() {
			stopTrimming()
			stopGit()
			stopLogin()
		}
	}
	finish := func(folder string) {
		privategit.SyncLast(gitDirOf(node.Node{Folder: folder}))
		_ = login.End(folder) // removing the box tries again
	}
	return driver.CompanionJob{Start: start, Finish: finish}
}
