//go:build linux

package native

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

	"paddock/internal/sys/userns"
)

// Statuses of commands that never ran, as shells give them.
const (
	statusCannotRun = 126
	statusNotFound  = 127
)

var errNotOnPath = errors.New("command not found in the box")

// resolve fills in a request from the plan and from the box's files.
func (s *server) resolve(r request) (launch, error) {
	if len(r.Argv) == 0 {
		return launch{}, errors.New("no command was given")
	}
	user, err := s.account(r.User)
	if err != nil {
		return launch{}, err
	}
	identity := []text{"HOME=" + user.Home}
	if user.Name != "" && !s.plan.Exact {
		identity = append(identity, text("USER="+user.Name))
	}
	l := launch{
		argv: convert[string](r.Argv),
		env:  lastOfEachName(convert[string](slices.Concat(s.plan.fitLocale(r), identity, s.plan.Env, r.Env))),
		dir:  absolute(string(s.plan.Workdir), string(r.Path)),
		credential: syscall.Credential{
			Uid: uint32(user.UID), Gid: uint32(user.GID), Groups: user.Groups, NoSetGroups: !s.plan.HasRange,
		},
	}
	l.asksInit = s.mediator.strays != nil && user.UID != s.plan.Account.UID
	// Programs that run as root expect to make namespaces without a user namespace first.
	if s.plan.Account.UID == 0 {
		l.namespace = s.mediator.inner
	}
	if info, err := os.Stat(l.dir); err != nil || !info.IsDir() {
		return l, fmt.Errorf("the working directory %s does not exist in the box", l.dir)
	}
	l.program, err = l.findProgram()
	return l, err
}

func (s *server) account(spec string) (account, error) {
	if spec == "" {
		return s.plan.Account, nil
	}
	found, err := boxAccounts().Find(spec)
	if err == nil && !s.plan.HasRange && found.Owner != s.plan.Account.Owner {
		err = fmt.Errorf("cannot run as %s: %w", spec, userns.ErrNoRange)
	}
	return accountFrom(found), err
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

// findProgram searches the command's own PATH. Like a shell, it settles for a
// file that is not executable, so that the failure says so.
func (l launch) findProgram() (string, error) {
	name := l.argv[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	var search, notExecutable string
	for _, variable := range l.env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	for _, dir := range filepath.SplitList(search) {
		path := filepath.Join(absolute(l.dir, dir), name)
		if info, err := os.Stat(path); err != nil || info.IsDir() {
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
func (l launch) startFailure(err error) reply {
	var errno syscall.Errno
	if !errors.Is(err, errNotOnPath) && !errors.As(err, &errno) {
		return reply{Status: statusCannotRun, Error: err.Error()}
	}
	status, reason := statusCannotRun, err.Error()
	switch _, missing := os.Stat(absolute(l.dir, l.program)); {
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
	return reply{Status: status, Error: l.argv[0] + ": " + reason}
}
