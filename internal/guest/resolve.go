//go:build linux

package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"paddock/internal/guest/accounts"
	"paddock/internal/guest/process"
	"paddock/internal/guest/spawn"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/locale"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// Statuses of commands that never ran, as shells give them.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

var errNotOnPath = errors.New("command not found in the box")

// resolve fills in a request from the configuration and from the box's files.
func (s *server) resolve(r request) (spawn.Program, error) {
	if len(r.Command.Argv) == 0 {
		return spawn.Program{}, errors.New("no command was given")
	}
	user, err := s.account(r.Command.User, r.Command.Root)
	if err != nil {
		return spawn.Program{}, err
	}
	identity := []wire.Text{wire.Text("HOME=" + user.Home)}
	if user.Name != "" && !s.config.Exact {
		identity = append(identity, wire.Text("USER="+user.Name))
	}
	env, workdir := s.config.Env, string(s.config.Workdir)
	if r.Command.Root != "" {
		env, workdir = []wire.Text{"PATH=" + StandardPath}, "/"
	}
	p := spawn.Program{
		Terminal: spawn.NoTerminal,
		Root:     r.Command.Root,
		Argv:     wire.Strings(r.Command.Argv),
		Env:      lastOfEachName(wire.Strings(slices.Concat(s.config.fitLocale(r), identity, env, r.Command.Env))),
		Dir:      absolute(workdir, string(r.Command.Workdir)),
		Credential: syscall.Credential{
			Uid: uint32(user.UID), Gid: uint32(user.GID), Groups: user.Groups, NoSetGroups: !s.config.HasRange,
		},
	}
	p.AsksMediator = s.mediator.AnswersUserChange(user.UID)
	// Programs that run as root expect to make namespaces without a user namespace first.
	if s.config.Account.UID == 0 {
		p.Namespace = s.mediator.Inner
	}
	if info, err := statFor(p, p.Dir); err != nil || !info.IsDir() {
		return p, fmt.Errorf("the working directory %s does not exist in the box", p.Dir)
	}
	p.Path, err = findProgram(p)
	return p, err
}

func (s *server) account(spec, root string) (accounts.Account, error) {
	if spec == "" && root == "" {
		return s.config.Account, nil
	}
	found, err := accounts.ReadBelow(root).Find(spec)
	switch {
	case err != nil || s.config.HasRange || found.Owner == s.config.Account.Owner:
		return found, err
	case s.inPod && found.UID == s.config.Account.UID:
		return s.config.Account, nil // the cluster chose the group
	case s.inPod:
		return found, fmt.Errorf("cannot run as %s, since the Pod does not run as root: set `user: root` in the recipe", spec)
	}
	return found, fmt.Errorf("cannot run as %s: %w", spec, userns.ErrNoRange)
}

// statFor follows links as they lead for the program.
func statFor(p spawn.Program, path string) (_ fs.FileInfo, err error) {
	if p.Root != "" {
		if path, err = securejoin.SecureJoin(p.Root, path); err != nil {
			return nil, err
		}
	}
	return os.Stat(path)
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func lastOfEachName(env []string) []string {
	var result []string
	position := map[string]int{}
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		if i, seen := position[name]; seen {
			result[i] = variable
		} else {
			position[name] = len(result)
			result = append(result, variable)
		}
	}
	return result
}

// findProgram searches the command's own PATH. Like a shell, it falls back on a
// file that is not executable, so that the failure says so.
func findProgram(p spawn.Program) (string, error) {
	name := p.Argv[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	var notExecutable string
	search, _ := environ.Lookup(p.Env, "PATH")
	for _, dir := range filepath.SplitList(search) {
		path := filepath.Join(absolute(p.Dir, dir), name)
		if info, err := statFor(p, path); err != nil || info.IsDir() {
			continue
		} else if info.Mode()&0o111 != 0 {
			return path, nil
		}
		notExecutable = cmp.Or(notExecutable, path)
	}
	if notExecutable == "" {
		return "", errNotOnPath
	}
	return notExecutable, nil
}

// startFailure says why the command did not start.
func startFailure(p spawn.Program, err error) error {
	errno, isErrno := errors.AsType[syscall.Errno](err)
	if !isErrno && !errors.Is(err, errNotOnPath) {
		return &process.StartError{Status: statusCannotRun, Message: err.Error()}
	}
	status, reason := statusCannotRun, err.Error()
	switch _, missing := statFor(p, absolute(p.Dir, p.Path)); {
	case errors.Is(err, errNotOnPath):
		status = statusNotFound
	case errors.Is(err, fs.ErrNotExist) && missing != nil:
		status, reason = statusNotFound, "no such file in the box"
	case errors.Is(err, fs.ErrNotExist):
		status, reason = statusNotFound, "its interpreter or loader is not in the box (check the #! line, and its line ending)"
	case errno == syscall.EACCES:
		reason = "permission denied: it is not an executable file"
	case errno == syscall.EAGAIN:
		reason = "the box is at its limit of processes and threads: wait for some to end, or stop the box"
	case errno == syscall.ENOEXEC:
		reason = "not a program for this machine; a script needs a #! line"
	}
	return &process.StartError{Status: status, Message: p.Argv[0] + ": " + reason}
}

// fitLocale runs in the box before each command. It installs the zones that the
// box lacks, and returns the command's default variables with locales that it has.
func (p *Config) fitLocale(r request) []wire.Text {
	if !p.FitsLocale {
		return r.Command.Defaults
	}
	for _, zone := range slices.Concat(p.Zones, r.Zones) {
		if !p.InMount(zone.Path()) {
			zone.Install()
		}
	}
	return wire.Texts(locale.Usable("/", wire.Strings(r.Command.Defaults)))
}
