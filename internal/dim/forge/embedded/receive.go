package embedded

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/dim/forge"
	"paddock/internal/git"
)

const (
	beforeHook = "pre-receive"
	afterHook  = "post-receive"
)

// hookScript decides nothing. It passes the hook's input to the controller on
// descriptor 3 and relays the answer; without an answer it refuses. The pusher's
// text is prefixed, so that it can never end the message early.
const hookScript = `#!/bin/sh
{
	printf '%s\n' "${0##*/}" "$GIT_QUARANTINE_PATH"
	i=0
	while [ "$i" -lt "${GIT_PUSH_OPTION_COUNT:-0}" ]; do
		eval "option=\$GIT_PUSH_OPTION_$i"
		printf '%s\n' "$option" | sed 's/^/o/' || exit 1
		i=$((i + 1))
	done
	sed 's/^/u/' || exit 1
	echo end
} >&3
while IFS= read -r line <&3; do
	case $line in
	yes) exit 0 ;;
	no) exit 1 ;;
	*) printf '%s\n' "${line#m}" >&2 ;;
	esac
done
exit 1
`

func (x *request) receiver() git.Repo {
	local := x.Local(x.repo).WithConfig("core.hooksPath="+x.hooks(), "receive.fsckObjects=true", "receive.advertisePushOptions=true",
		"receive.maxInputSize="+strconv.FormatInt(x.maxPush, 10), "receive.unpackLimit=1", "receive.autogc=false")
	return LenientFsck(local, "receive")
}

// LenientFsck lets the object checks of "receive" or "fetch" pass the harmless
// defects that are found in the early history of many real projects.
func LenientFsck(local git.Repo, verb string) git.Repo {
	for _, defect := range []string{
		"zeroPaddedFilemode", "zeroPaddedDate", "badTimezone", "badEmail", "missingEmail",
		"missingNameBeforeEmail", "missingSpaceBeforeEmail", "missingSpaceBeforeDate", "missingTaggerEntry",
	} {
		local = local.WithConfig(verb + ".fsck." + defect + "=ignore")
	}
	return local
}

// receive runs a push. The reply waits until the refs are on disk and
// the Gate has been told, so what a client was told is never lost.
func (x *request) receive() error {
	if err := x.checkHooks(); err != nil {
		return err
	}
	body, err := x.body(x.maxPush + maxCommands)
	if err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "hooks"), os.NewFile(uintptr(pair[1]), "hooks")
	// Git is never cancelled, since that would leave lock files. It ends when its input does.
	ctx := context.WithoutCancel(x.r.Context())
	var report, stderr bytes.Buffer
	cmd := x.receiver().Command(ctx, "receive-pack", "--stateless-rpc", ".")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = body, &report, &stderr, []*os.File{theirs, x.writers}
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return errors.Join(err, ours.Close())
	}
	failure := x.answerHooks(ctx, ours)
	_ = ours.Close()
	if err := cmd.Wait(); err != nil {
		log.Printf("receive-pack %s: %v: %q", x.repo.Path(), err, stderr.String())
	}
	if failure != nil {
		return failure
	}
	if bytes.Contains(report.Bytes(), []byte(" unpacker error\n")) {
		x.gate.Rejected(forge.Push{Repo: x.repo, Actor: x.actor}, "its objects were malformed or over the size limit")
	}
	// Git reads no reply until it has sent everything.
	_, _ = io.CopyN(io.Discard, x.r.Body, 4*DefaultMaxPush)
	x.reply("git-receive-pack-result")
	_, _ = x.w.Write(report.Bytes())
	return nil
}

// answerHooks serves the hooks of one push until git exits.
func (x *request) answerHooks(ctx context.Context, conn io.ReadWriter) error {
	lines := bufio.NewReader(conn)
	before, err := readHookCall(lines)
	if err != nil || before.hook != beforeHook {
		return nil // nothing to update, or git turned the objects down
	}
	repo := x.repos.Of(x.repo)
	repo.Lock()
	defer repo.Unlock()
	push, err := x.judge(ctx, before)
	if err != nil {
		answer(conn, "no", "dim: push refused\n"+err.Error())
		return nil
	}
	answer(conn, "yes", "")

	after, _ := readHookCall(lines) // git runs no post-receive hook if no ref moved
	moved := map[forge.Update]bool{}
	for _, update := range after.updates {
		moved[update] = true
	}
	push.Updates = slices.DeleteFunc(slices.Clone(push.Updates), func(u forge.Update) bool {
		return !moved[forge.Update{Ref: u.Ref, Old: u.Old, New: u.New}]
	})
	unsynced := x.syncUpdates(x.repo, push.Updates)
	message, err := x.gate.Landed(ctx, push)
	err = errors.Join(unsynced, err)
	answer(conn, "yes", message)
	repo.pushes++
	// Git sends no length with a push of over a megabyte.
	large := x.r.ContentLength < 0 || x.r.ContentLength > largePush
	if large || repo.pushes%pushesPerMaintenance == 2 {
		x.background.Go(func() { x.maintain(x.repo, large) })
	}
	return err
}

func (x *request) judge(ctx context.Context, q hookCall) (forge.Push, error) {
	push := forge.Push{Repo: x.repo, Actor: x.actor, Updates: q.updates, Options: q.options}
	// The token may have been revoked during the upload.
	if _, err := x.gate.Admit(x.repo, x.token); err != nil {
		return push, err
	}
	local := x.Local(x.repo)
	if q.quarantine != "" {
		local = local.WithEnv("GIT_OBJECT_DIRECTORY="+q.quarantine, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+strconv.Quote(filepath.Join(local.Dir, "objects")))
	}
	for i, update := range push.Updates {
		push.Updates[i].Forced = update.IsForced(ctx, local)
	}
	judged := push
	judged.Objects = local
	return push, x.gate.Judge(judged)
}

// A hookCall is what hookScript sends.
type hookCall struct {
	hook, quarantine string
	options          []string
	updates          []forge.Update
}

func readHookCall(lines *bufio.Reader) (hookCall, error) {
	var q hookCall
	for n := 0; ; n++ {
		line, err := lines.ReadString('\n')
		if err != nil {
			return q, err
		}
		switch line = strings.TrimSuffix(line, "\n"); {
		case n == 0:
			q.hook = line
		case n == 1:
			q.quarantine = line
		case line == "end":
			return q, nil
		case strings.HasPrefix(line, "o"):
			q.options = append(q.options, line[1:])
		default:
			fields := strings.SplitN(strings.TrimPrefix(line, "u"), " ", 3)
			if len(fields) != 3 || !git.IsHex(fields[0]+fields[1]) {
				return q, fmt.Errorf("malformed ref update %q", line)
			}
			q.updates = append(q.updates, forge.Update{Old: objectOrNone(fields[0]), New: objectOrNone(fields[1]), Ref: fields[2]})
		}
	}
}

func objectOrNone(name string) string {
	if strings.Trim(name, "0") == "" {
		return ""
	}
	return name
}

func answer(conn io.Writer, verdict, message string) {
	var reply strings.Builder
	for line := range strings.Lines(message) {
		reply.WriteString("m" + strings.TrimSuffix(line, "\n") + "\n")
	}
	_, _ = io.WriteString(conn, reply.String()+verdict+"\n")
}
