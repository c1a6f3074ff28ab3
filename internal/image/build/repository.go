package build

import (
	"cmp"
	"context"
	_ "embed" // for the script that runs Git
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"paddock/internal/image"
	"paddock/internal/net/policy"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

//go:embed fetchgit.sh
var fetchScript string

// A repository is what ADD takes from Git.
type repository struct {
	address    url.URL // without a query or a fragment
	ref        string  // empty is the default branch
	folder     string
	checksum   string // the start of a commit's ID, or of an annotated tag's
	keepGitDir bool
	submodules bool
}

// parseRepository reads ADDRESS#REF:FOLDER, and the query that may stand for the fragment.
func parseRepository(address *url.URL, command *instructions.AddCommand) (repository, error) {
	r := repository{address: *address, checksum: command.Checksum, submodules: true}
	r.address.RawQuery, r.address.Fragment, r.address.RawFragment = "", "", ""
	r.ref, r.folder, _ = strings.Cut(address.Fragment, ":")
	r.keepGitDir = command.KeepGitDir != nil && *command.KeepGitDir
	query := address.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if err := r.setOption(name, query.Get(name)); err != nil {
			return r, fmt.Errorf("ADD from Git with ?%s: %w", name, err)
		}
	}
	r.checksum = strings.ToLower(r.checksum)
	if strings.Trim(r.checksum, "0123456789abcdef") != "" {
		return r, fmt.Errorf("ADD --checksum=%s is no commit: for Git, write a commit's ID or the start of it", r.checksum)
	}
	if strings.HasPrefix(r.ref, "-") || strings.ContainsAny(r.ref, ":*^~ \t\n\x00") {
		return r, fmt.Errorf("ADD from Git: %q is no branch, tag or commit", r.ref)
	}
	return r, nil
}

func (r *repository) setOption(name, value string) (err error) {
	once := func(field *string, value string) error {
		if *field != "" && *field != value {
			return fmt.Errorf("it contradicts %s", *field)
		}
		*field = value
		return nil
	}
	switch name {
	case "ref":
		return once(&r.ref, value)
	case "branch":
		return once(&r.ref, "refs/heads/"+strings.TrimPrefix(value, "refs/heads/"))
	case "tag":
		return once(&r.ref, "refs/tags/"+strings.TrimPrefix(value, "refs/tags/"))
	case "subdir":
		return once(&r.folder, value)
	case "checksum", "commit":
		return once(&r.checksum, value)
	case "keep-git-dir":
		r.keepGitDir, err = strconv.ParseBool(cmp.Or(value, "true"))
	case "submodules":
		r.submodules, err = strconv.ParseBool(cmp.Or(value, "true"))
	default:
		return errors.New("it is not supported")
	}
	if err != nil {
		return errors.New("write true or false")
	}
	return nil
}

func (r repository) key() string {
	return image.Key("git", r.address.String(), r.ref, r.checksum, strconv.FormatBool(r.keepGitDir), strconv.FormatBool(r.submodules))
}

func (r repository) pinned() bool    { return r.checksum != "" }
func (r repository) pattern() string { return path.Join("/", r.folder) }

// fetch runs this machine's Git in a box like that of a RUN step. It has the same
// network there, and none of the user's settings, credentials or repositories.
func (r repository) fetch(ctx context.Context, b *builder, files, scratch string) (version string, err error) {
	if files, err = state.RealPath(files); err != nil {
		return "", err
	}
	if scratch, err = state.RealPath(scratch); err != nil {
		return "", err
	}
	reports := filepath.Join(scratch, "report")
	if err := os.Mkdir(reports, 0o755); err != nil {
		return "", err
	}
	last := capped.Tail{Limit: 4 << 10}
	command := Command{
		Argv: []string{"sh", "-c", fetchScript}, Env: r.variables("/report/ids"), Workdir: "/checkout",
		Output: io.MultiWriter(b.store.Progress.Output, &last),
		Dir:    filepath.Join(scratch, "box"), HostSystem: true, Network: policy.Open,
		Mounts: []Mount{{Source: files, Target: "/checkout"}, {Source: reports, Target: "/report"}},
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go cancelWhenTooLarge(ctx, files, cancel)
	status, err := b.runner.Run(ctx, command, func(string) error { return nil })
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return "", err
	}
	if status != 0 {
		return "", fmt.Errorf("the fetch failed (a build has none of your Git credentials)%s", lastLines(last.String()))
	}
	commit, object, _ := strings.Cut(strings.TrimSpace(filetree.ReadText(filepath.Join(reports, "ids"))), " ")
	if !strings.HasPrefix(commit, r.checksum) && !strings.HasPrefix(object, r.checksum) {
		return "", fmt.Errorf("%s is the commit %s, not %s: check the address, or change --checksum if you trust the new commit",
			cmp.Or(r.ref, "the default branch"), commit, r.checksum)
	}
	return commit, nil
}

// variables are those of the script and of Git.
func (r repository) variables(report string) []string {
	shown := r.address
	shown.User = nil
	return []string{
		"REMOTE=" + r.address.String(), "SHOWN_REMOTE=" + shown.String(), "REF=" + cmp.Or(r.ref, "HEAD"), "REPORT=" + report,
		"SUBMODULES=" + strconv.FormatBool(r.submodules), "KEEP_GIT_DIR=" + strconv.FormatBool(r.keepGitDir),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=http:https:git",
		"GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=" + strconv.Itoa(int(longestSilence.Seconds())),
	}
}

// cancelWhenTooLarge measures a folder now and then, since Git has no limit of its own.
func cancelWhenTooLarge(ctx context.Context, dir string, cancel context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(2 * time.Second):
			if filetree.Size(dir) > largestDownload {
				cancel(errTooLarge)
			}
		}
	}
}
