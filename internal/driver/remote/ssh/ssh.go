// Package ssh reaches a server through the user's own ssh program, so that
// their keys, aliases and jump hosts apply. The box there is a native one.
package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"paddock/internal/driver"
	"paddock/internal/driver/native"
	"paddock/internal/driver/remote"
	"paddock/internal/net/policy"
)

// AgentDir is the agent's folder, below the home directory on a server.
const AgentDir = ".dabs/remote"

// A Transport is a destination for ssh.
type Transport struct {
	native.Images // layers are made here, and sent with the box
	Host          string
}

// Check implements remote.Transport. The agent checks the rest.
func (Transport) Check(driver.Needs) error {
	if _, err := exec.LookPath("ssh"); err != nil {
		return errors.New("ssh is not on PATH: install an OpenSSH client")
	}
	return nil
}

// Try implements remote.Transport, by booting an empty box.
func (Transport) Try(ctx context.Context, d *remote.Driver) error {
	dir, err := os.MkdirTemp("", "dabs-trial-")
	if err != nil {
		return err
	}
	ref := driver.Ref{Instance: filepath.Base(dir), Dir: dir}
	defer d.Abandon(ref) //nolint:errcheck // the boot's failure says more
	box, err := d.Boot(ctx, driver.Spec{Ref: ref, Image: driver.Image{Host: true}, Workdir: "/", Network: policy.New(policy.Open)})
	if err == nil {
		box.Close()
	}
	return err
}

func (t Transport) Explain(_ driver.Ref, failure error) error {
	if errors.Is(failure, remote.ErrSilent) {
		// The shared login may be what is dead. This ends it for new commands, and leaves it to running ones.
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = exec.CommandContext(ctx, "ssh", t.arguments("-O", "stop")...).Run()
	}
	if said := failure.Error(); strings.Contains(said, "Permission denied (") || strings.Contains(said, "Host key verification") {
		return fmt.Errorf("%w\nssh %s must log in without a question: try it once by hand", failure, t.Host)
	}
	return failure
}

func (t Transport) Route(driver.Ref) remote.Route {
	return remote.Route{
		Shell: t.shell, Folder: `"$HOME/` + AgentDir + "/" + remote.ProgramsName + `"`, Mode: remote.ServerMode, Timeout: 10 * time.Second,
	}
}

func (t Transport) shell(script string) *exec.Cmd {
	return exec.Command("ssh", append(t.arguments("-T"), "sh -c '"+script+"'")...)
}

// arguments adds our options and the host to the given ones.
func (t Transport) arguments(args ...string) []string {
	for _, option := range append([]string{
		"BatchMode=yes", "ConnectTimeout=6", "ServerAliveInterval=15", "ServerAliveCountMax=4",
		"ForwardAgent=no", "ForwardX11=no", "ClearAllForwardings=yes", "RemoteCommand=none",
	}, sharingOptions()...) {
		args = append(args, "-o", option)
	}
	return append(args, "--", t.Host)
}

// sharingOptions keep one login for later commands, if there is a folder for its
// socket that is ours alone and whose path is short enough.
func sharingOptions() []string {
	const longestFolder = 45
	dir := filepath.Join(cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/tmp"), "dabs-ssh-"+strconv.Itoa(os.Geteuid()))
	_ = os.Mkdir(dir, 0o700)
	info, err := os.Lstat(dir)
	if err != nil || info.Mode() != os.ModeDir|0o700 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() ||
		len(dir) > longestFolder || strings.ContainsAny(dir, ` %"'$`) {
		return nil
	}
	return []string{"ControlMaster=auto", "ControlPersist=5m", "ControlPath=" + dir + "/%C"}
}
