package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Refs maps the full names of refs, by default all, to their objects.
func (r Repo) Refs(ctx context.Context, only ...string) (map[string]string, error) {
	listing, err := r.Run(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, only...)...)
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		object, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		refs[name] = object
	}
	return refs, err
}

// MoveRefAfter locks a ref that is at old, calls work, and moves the ref if
// that succeeds. If this process dies meanwhile, Git gives the lock back.
func (r Repo) MoveRefAfter(ctx context.Context, ref, old, value, reason string, work func() error) error {
	var stderr strings.Builder
	cmd := r.Command(ctx, "update-ref", "--create-reflog", "-m", reason, "--stdin")
	cmd.Stderr = &stderr
	requests, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	replies, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	// A git that has failed reads no more, and Wait tells why.
	_, _ = fmt.Fprintf(requests, "start\nupdate %s %s %s\nprepare\n", ref, value, old)
	var workErr error
	if awaitLine(replies, "prepare: ok") {
		workErr = work()
	}
	if workErr == nil {
		_, _ = io.WriteString(requests, "commit\n")
	}
	_ = requests.Close()
	err = cmd.Wait()
	err = explain(ctx, err, "update-ref", stderr.String())
	return errors.Join(workErr, err)
}

func awaitLine(from io.Reader, want string) bool {
	for lines := bufio.NewScanner(from); lines.Scan(); {
		if lines.Text() == want {
			return true
		}
	}
	return false
}

// The prefixes of the refs that people work with, and of a symbolic ref's text.
const (
	Heads    = "refs/heads/"
	Tags     = "refs/tags/"
	Remotes  = "refs/remotes/"
	Symbolic = "ref: "
)

// ShortName returns a branch's name without refs/heads/.
func ShortName(ref string) string { return strings.TrimPrefix(ref, Heads) }

// Head returns HEAD as its file would have it: Symbolic and a branch, or an object ID.
func (r Repo) Head(ctx context.Context) (string, error) {
	if branch, err := r.Run(ctx, "symbolic-ref", "--quiet", "HEAD"); err == nil {
		return Symbolic + branch, nil
	}
	return r.Run(ctx, "rev-parse", "--verify", "HEAD")
}

// Reflog lists the commits that a ref has named, newest first.
func (r Repo) Reflog(ctx context.Context, ref string) ([]string, error) {
	text, err := r.Run(ctx, "rev-list", "--walk-reflogs", ref, "--")
	return ObjectIDsIn(text), err
}

// ValidRef applies the rules of git check-ref-format to a ref's name, or a part of one.
func ValidRef(name string) bool {
	forbidden := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	if strings.ContainsFunc(name, forbidden) || strings.Contains(name, "..") || strings.Contains(name, "@{") || strings.HasSuffix(name, ".") {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return true
}
