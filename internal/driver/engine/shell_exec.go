package engine

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"

	"paddock/internal/driver"
	"paddock/internal/sys/shell"
	"paddock/internal/sys/tarball"
)

// A shellBox runs each command by an exec of the engine, through the image's sh.
type shellBox struct {
	driver Driver
	ref    driver.Ref
	settings
}

// exec prepares a script. Flags are the engine's.
func (b shellBox) exec(user string, flags []string, script string, args ...string) *exec.Cmd {
	cmd := exec.Command(b.driver.program, append([]string{"exec", "--user", cmp.Or(user, b.User)}, flags...)...)
	cmd.Args = append(append(cmd.Args, b.Container, "/bin/sh", "-c", script, "sh"), args...)
	cmd.Env = append(os.Environ(), "DOCKER_CLI_HINTS=false")
	// The engine's program would die of the terminal's signals, and leave the command running.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func (b shellBox) absolute(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(b.Workdir, name)
}

// findProgram ends a script, unless its arguments are a command that can start.
const findProgram = `
case $1 in
*/*) [ -e "$1" ] || refuse 127 "$1: no such file in the box"
     [ -f "$1" ] && [ -x "$1" ] || refuse 126 "$1: permission denied: it is not an executable file" ;;
*) command -v -- "$1" >/dev/null || refuse 127 "$1: command not found in the box" ;;
esac
`

// prelude readies sh to become the command. If it cannot, it says why in the
// file note, since its status and outputs could as well be the command's.
func (b shellBox) prelude(command driver.Command, note string) (string, error) {
	if len(command.Argv) == 0 {
		return "", errors.New("no command was given")
	}
	if err := b.driver.checkShell(driver.Spec{Env: command.Env}.Needs()); err != nil {
		return "", err
	}
	env := command.Defaults
	if command.User == "" {
		env = append(env[:len(env):len(env)], "HOME="+b.Home, "USER="+b.Name)
	}
	dir := b.absolute(command.Workdir)
	return `refuse() { printf %s "$2" >` + note + `; exit "$1"; }` + "\n" + exports(env) + localeScript(env) + ". " + envPath + "\n" + exports(command.Env) +
		"cd " + shell.Quote(dir) + " 2>/dev/null || refuse 126 " + shell.Quote("the working directory "+dir+" does not exist in the box") + findProgram, nil
}

// Archive implements driver.Box, with the image's tar.
func (b shellBox) Archive(name string, tar io.Writer) error {
	whole := path.Clean(b.absolute(name))
	dir, base := path.Split(whole)
	if tarball.NameOf(name, path.Base(whole)) == "." {
		dir, base = whole, "."
	}
	cmd := b.exec("", nil, `tar -cf - -C "$1" -- "$2"`, dir, base)
	cmd.Stdout = tar
	return b.runQuietly(cmd)
}

// unpack puts a stream inside $1 if that is a folder or $2 says that it should be, and else at $1.
const unpack = `set -e
if [ -d "$1" ] || [ -n "$2" ]; then mkdir -p "$1"; exec tar -xof - -C "$1"; fi
stage=$(mktemp -d "${1%/*}/.paddock.XXXXXX"); trap 'rm -rf "$stage"' EXIT
tar -xof - -C "$stage"
if [ -n "$3" ]; then chmod 755 "$stage"; mv "$stage" "$1"; else find "$stage" -mindepth 1 -maxdepth 1 -exec mv -f {} "$1" \; ; fi`

// Extract implements driver.Box, with the image's tar.
func (b shellBox) Extract(name string, tar io.Reader) error {
	// The first name in the stream is "." for a folder's contents.
	first := make([]byte, 2)
	if _, err := io.ReadFull(tar, first); err != nil {
		return err
	}
	flag := map[bool]string{true: "yes"}
	contents := string(first) == ".\x00" || string(first) == "./"
	cmd := b.exec("", []string{"--interactive"}, unpack, b.absolute(name), flag[tarball.WantsDir(name)], flag[contents])
	cmd.Stdin = io.MultiReader(strings.NewReader(string(first)), tar)
	return b.runQuietly(cmd)
}

// runQuietly puts what a script says on standard error into its error.
func (b shellBox) runQuietly(cmd *exec.Cmd) error {
	var complaint strings.Builder
	cmd.Stderr = &complaint
	if err := cmd.Run(); err != nil {
		return b.driver.failed("exec", complaint.String(), err)
	}
	return nil
}
