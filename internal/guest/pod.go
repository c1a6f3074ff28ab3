//go:build linux

package guest

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
	"strings"

	"paddock/internal/guest/accounts"
	"paddock/internal/guest/spawn"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// In a Pod, init is not process 1, and may have no privilege at all. The cluster
// has confined the Pod and made its mounts, so init only starts commands.
const podRole = "paddock-pod-init"

// StartInPod starts an init for the Pod that this process runs in, unless one is
// alive. Its commands run as we do, with the given variables laid over ours.
func StartInPod(dir string, env []string, workdir string) error {
	starting, err := state.LockDir(dir)
	if err != nil {
		return err
	}
	defer starting.Unlock()
	if alive, err := Init.IsAlive(dir); alive || err != nil {
		return err
	}
	lock, listener, err := OpenFolder(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer listener.Close()
	init, _, err := userns.StartInBackground(podRole, Env())
	if err != nil {
		return err
	}
	defer init.Close()
	if err := wire.Send(init, podConfig(env, workdir), lock, listener); err != nil {
		return err
	}
	_, err = ReceiveBoot(init)
	return err
}

func podConfig(env []string, workdir string) Config {
	// HOME goes with the account, so that a command for another user gets that user's.
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "HOME=") || strings.HasPrefix(variable, "PWD=")
	})
	p := Config{Env: wire.Texts(append(own, env...)), HasRange: os.Geteuid() == 0, FitsLocale: true}
	p.Workdir = wire.Text(cmp.Or(workdir, "/"))
	p.Account = accounts.Account{Owner: userns.Owner{UID: os.Geteuid(), GID: os.Getegid()}, Home: cmp.Or(os.Getenv("HOME"), "/")}
	groups, _ := os.Getgroups()
	for _, group := range groups {
		p.Account.Groups = append(p.Account.Groups, uint32(group))
	}
	return p
}

func runInPod(parent *wire.Conn) error {
	// The kernel shields only process 1 from the box's signals.
	signal.Notify(make(chan os.Signal, 1))
	s, err := receiveConfig(parent)
	if err != nil {
		return err
	}
	s.inPod = true
	s.spawner, err = spawn.New(func() error { return nil })
	if err == nil {
		err = s.seal()
	}
	if err != nil {
		return wire.Send(parent, bootFailure(err))
	}
	_ = wire.Send(parent, bootResult{})
	parent.Close()
	wire.Serve(s.listener, s.serve)
	return nil
}
