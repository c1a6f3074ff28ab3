// Package notify tells the user when a task needs them, and starts its upkeep.
//
// A command that is to be followed gets a subscription, which is a file in its box's
// node. One watcher process follows all the subscriptions of a set of nodes, and ends
// with the last of them. Only a task is followed for a user who cannot be told.
package notify

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/box"
	"paddock/internal/box/node"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// A subscription asks for notifications about one command. Its file's name is new
// each time, so that finishing with one never deletes its successor.
type subscription struct {
	Version state.Version `json:"version"`
	// Name is what the user calls the task or workspace.
	Name string `json:"name"`
	// Instance keeps a copy of the node's folder from inheriting the subscription.
	Instance string `json:"instance"`
	// Command is the name of the box's detached command. Empty is the one that it was booted with.
	Command string `json:"command,omitempty"`
	// IsTask asks for upkeep, and IsSilent for nothing else.
	IsTask   bool `json:"task,omitempty"`
	IsSilent bool `json:"silent,omitempty"`
	// Told keeps the next watcher from repeating what one that was killed has said.
	Told Event `json:"told,omitzero"`
}

const subscriptionPrefix = "notify-"

// subscriptionsOf lists the paths of a node's subscriptions.
func subscriptionsOf(folder string) (paths []string) {
	entries, _ := os.ReadDir(folder) // a node that has gone has none
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), subscriptionPrefix) && strings.HasSuffix(entry.Name(), ".json") {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

// Follow has a task kept up, and the user told of changes in the command that its
// box was booted with. It does not wait for the watcher, and a failure is only a warning.
//
// Whoever stops the box must hold its node's lock meanwhile, or else call Forget first.
func Follow(engine *box.Engine, name string, n node.Node) {
	s := subscription{Name: name, Instance: n.Instance, IsTask: true, IsSilent: !canTell(engine, name)}
	if err := subscribe(engine, n, s); err != nil {
		engine.Note(fmt.Sprintf("warning: %s will have no notifications, and no checks or checkpoints by itself: %v", name, err))
	}
}

// FollowCommand has the user told, under the given name, of changes in any detached command of a box.
func FollowCommand(engine *box.Engine, name string, n node.Node, command string) {
	if canTell(engine, name) {
		warnOfSilence(engine, name, subscribe(engine, n, subscription{Name: name, Instance: n.Instance, Command: command}))
	}
}

func canTell(engine *box.Engine, name string) bool {
	chosen, err := findNotifier(engine.Dir)
	warnOfSilence(engine, name, err)
	return chosen != nil
}

func warnOfSilence(engine *box.Engine, name string, err error) {
	if err != nil {
		engine.Note(fmt.Sprintf("warning: there will be no notifications of %s: %v", name, err))
	}
}

func subscribe(engine *box.Engine, n node.Node, s subscription) error {
	path := filepath.Join(n.Folder, subscriptionPrefix+rand.Text()+".json")
	if err := state.WriteJSONUnsynced(path, s); err != nil {
		return err
	}
	call := wakeUp{NodesDir: wire.Text(engine.Nodes.Dir), Env: wire.Texts(environment(engine))}
	if s.IsTask {
		call.Subscription, call.TaskEnv = wire.Text(path), wire.Texts(os.Environ())
	}
	return wakeWatcher(engine, call)
}

// Forget ends the notifications of a box.
func Forget(n node.Node) {
	for _, path := range subscriptionsOf(n.Folder) {
		_ = os.Remove(path)
	}
}

// wakeWatcher has the watcher look for new subscriptions, and starts one if there is none.
func wakeWatcher(engine *box.Engine, call wakeUp) error {
	if callWatcher(engine, call) {
		return nil
	}
	conn, _, err := userns.StartInBackground(watcherRole, wire.Strings(call.Env))
	if err != nil {
		return err
	}
	defer conn.Close()
	return wire.Send(conn, call)
}

// callWatcher reports whether a watcher has taken the call. One that is ending looks once more by itself.
func callWatcher(engine *box.Engine, call wakeUp) bool {
	conn, err := wire.Dial(watcherFile(engine, "sock"))
	if err != nil {
		return false
	}
	defer conn.Close()
	return wire.Send(conn, call) == nil
}
