// Package clone is the kind of place that a workspace has: a clone of a project,
// with all else that its box has written. That box writes the clone's .git too, so
// once it has had the clone, only a utility box lets Git obey what is there.
package clone

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"paddock/internal/driver"
	"paddock/internal/place"
	"paddock/internal/place/finder"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// A Clone is a workspace's place. The box sees Path at the top of its filesystem,
// under the same name. Dir is the folder in which its target keeps the box.
type Clone struct {
	place.Layout
	Target string
	// Changes has what the box has written over its image. It is empty if the
	// target keeps that out of reach.
	Changes string
	// RunUtility runs a utility box on the target of the named node.
	RunUtility func(ctx context.Context, node string, utility Utility) error
	// Searcher returns a utility box whose program calls AnswerSearch.
	Searcher func() (Utility, error)
	// Hosted lists the objects that the refs of the Git host name.
	Hosted func(context.Context) []string
}

var _ place.Place = (*Clone)(nil)

// A Utility is a command of Paddock's own on files that a box may be writing. It
// runs in a short-lived box with no network, so nothing planted in those files
// reaches the host.
type Utility struct {
	Mounts []driver.Mount
	User   string
	Argv   []string
	Env    []string
	In     io.Reader
	Out    io.Writer
	Limits cgroup.Limits
}

// searchTimeout ends a search that the workspace's files hold up.
const searchTimeout = time.Minute

// A searchRequest is the input of the utility box that searches.
type searchRequest struct {
	Folders []string `json:"folders"`
	Hosted  []string `json:"hosted"`
}

func (c *Clone) pathInBox() string { return "/" + filepath.Base(c.Path) }

// Glance is Work for a listing, and searches only Path. It starts no box and changes no file.
func (c *Clone) Glance(ctx context.Context) (place.Work, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	found, err := finder.GlanceAtWorkspace(ctx, filepath.Dir(c.Path), []string{c.pathInBox()}, c.Hosted(ctx))
	return summarize(found), err
}

// Work names what the Git host lacks, in the home folders and /tmp too.
func (c *Clone) Work(ctx context.Context) (place.Work, error) {
	mounts := []driver.Mount{{Source: c.Path, Target: c.pathInBox(), ReadOnly: true}}
	if c.Changes == "" {
		work, err := c.search(ctx, mounts)
		outside := place.Findings{Unreadable: []string{"the container's own files, outside " + c.pathInBox()}}
		work.Summarize(outside, work.State == place.Unmerged)
		return work, err
	}
	for _, home := range []string{"/home", "/root", "/tmp"} {
		if source := filepath.Join(c.Changes, home); filetree.IsRealDir(source) {
			mounts = append(mounts, driver.Mount{Source: source, Target: home, ReadOnly: true})
		}
	}
	return c.search(ctx, mounts)
}

func (c *Clone) search(ctx context.Context, mounts []driver.Mount) (work place.Work, err error) {
	const largest = 32 << 20
	utility, err := c.Searcher()
	if err != nil {
		return work, err
	}
	request := searchRequest{Hosted: c.Hosted(ctx)}
	for _, mount := range mounts {
		request.Folders = append(request.Folders, mount.Target)
		if mount.Target == "/tmp" {
			utility.Env = []string{"TMPDIR=/var/tmp"} // the finder needs one that it can write
		}
	}
	input, err := json.Marshal(request)
	if err != nil {
		return work, err
	}
	out := &capped.Head{Limit: largest}
	utility.Mounts, utility.In, utility.Out = slices.Concat(mounts, utility.Mounts), bytes.NewReader(input), out
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	if err := c.RunUtility(ctx, c.Node, utility); err != nil {
		return work, err
	}
	if len(out.Data) == largest {
		return work, errors.New("there is too much to list")
	}
	err = json.Unmarshal(out.Data, &work)
	return work, err
}

// AnswerSearch is the part of Work that runs in the utility box.
func AnswerSearch(ctx context.Context, in io.Reader, out io.Writer) error {
	var request searchRequest
	if err := json.NewDecoder(in).Decode(&request); err != nil {
		return fmt.Errorf("read what to search: %w", err)
	}
	found, err := finder.InWorkspace(ctx, request.Folders, request.Hosted)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(summarize(found))
}

func summarize(found place.Findings) (work place.Work) {
	const mostDetails = 10
	firstFew := func(lines []string) []string { return lines[:min(len(lines), mostDetails)] }
	work.Summarize(found, false)
	for _, r := range found.Repositories {
		work.Unpushed = append(work.Unpushed, place.Unpushed{
			Path: r.Path, Branch: r.Branch, Commits: len(r.Commits), Files: len(r.Files), Stashes: len(r.Stashes), Refs: r.Refs,
			Details: slices.Concat(firstFew(r.Commits), firstFew(r.Files), firstFew(r.Stashes)),
		})
	}
	return work
}

// forkScript leaves out the folder "work", which is the running overlay's own.
const forkScript = `set -e
cp -a --reflink=auto "/from/files/$1" "/to/files/$2"
for folder in /from/box/*/; do
	[ "$folder" = /from/box/work/ ] || [ ! -d "$folder" ] || cp -a --reflink=auto "${folder%/}" /to/box/
done`

// Fork gives the node of another box these files, while this box may be running.
// It takes a utility box, since the files may belong to any of the box's users.
func (c *Clone) Fork(ctx context.Context, at place.Layout) (place.Notes, error) {
	if c.Changes == "" {
		return nil, fmt.Errorf("%s runs on %s, and only a native box can be copied", c.Node, c.Target)
	}
	utility := Utility{
		Argv: []string{"sh", "-c", forkScript, "copy", filepath.Base(c.Path), filepath.Base(at.Path)},
		Mounts: []driver.Mount{
			{Source: filepath.Dir(c.Path), Target: "/from/files", ReadOnly: true},
			{Source: filepath.Dir(at.Path), Target: "/to/files"},
			{Source: c.Dir, Target: "/from/box", ReadOnly: true},
			{Source: at.Dir, Target: "/to/box"},
		},
	}
	for _, mount := range utility.Mounts {
		if err := os.MkdirAll(mount.Source, state.DirMode); err != nil {
			return nil, err
		}
	}
	return nil, c.RunUtility(ctx, at.Node, utility)
}
