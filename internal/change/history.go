package change

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"paddock/internal/git"
)

const mostCommitsListed = 250

// History is what the work's commits bring, unless they are squashed.
type History struct {
	// Commits are the newest of them, oldest first, and CommitCount counts all.
	Commits     []Commit
	CommitCount int
	// HistoryOnly are the files of which the commits have content, and the result has none that is new.
	HistoryOnly []string
	// Unsigned says that the host signs its commits, and not all of these are.
	Unsigned bool
}

// A Commit is one that the base lacks.
type Commit struct {
	ID      string `json:"id"`
	Author  string `json:"author"`
	Subject string `json:"subject"`
}

func readHistory(ctx context.Context, repo git.Repo, m Merge, result []git.Difference, signs bool) (h History, err error) {
	h = History{Commits: []Commit{}, HistoryOnly: []string{}}
	span := git.Revisions{Wanted: []string{m.Head}, Except: strings.Fields(m.Base)}
	ids, err := repo.RevList(ctx, span)
	if err != nil || len(ids) == 0 {
		return h, err
	}
	h.CommitCount = len(ids)
	if h.Commits, err = listCommits(ctx, repo, span); err != nil {
		return h, err
	}
	if h.HistoryOnly, err = historyOnly(ctx, repo, m.Base, ids, result); err != nil {
		return h, err
	}
	if signs {
		signed, err := AreSigned(ctx, repo, ids...)
		h.Unsigned = !signed
		return h, err
	}
	return h, nil
}

func listCommits(ctx context.Context, repo git.Repo, span git.Revisions) ([]Commit, error) {
	entries, err := repo.Fields(ctx, strings.NewReader(span.String()),
		"log", "--stdin", "-z", "--reverse", "--max-count="+strconv.Itoa(mostCommitsListed), "--format=%H%n%<(80,trunc)%an%n%<(200,trunc)%s")
	commits := []Commit{}
	for _, entry := range entries {
		if fields := strings.SplitN(entry, "\n", 3); len(fields) == 3 {
			commits = append(commits, Commit{fields[0], strings.TrimSpace(fields[1]), strings.TrimSpace(fields[2])})
		}
	}
	return commits, err
}

// historyOnly finds what was committed and then deleted, or put back as it was.
func historyOnly(ctx context.Context, repo git.Repo, base string, commits []string, result []git.Difference) ([]string, error) {
	shown := map[string]bool{}
	for _, d := range result {
		shown[d.Path] = d.New.Mode != git.Absent && d.New.ID != d.Old.ID
	}
	introduced, err := repo.Introduced(ctx, commits)
	introduced = slices.DeleteFunc(introduced, func(d git.Difference) bool { return d.New.Mode == git.Absent || d.New.ID == d.Old.ID || shown[d.Path] })
	if err == nil && len(introduced) > 0 && base != "" {
		// What the base has as it is, as after a part has landed, is nothing new.
		var onBase []git.Difference
		onBase, err = repo.Differences(ctx, git.EmptyTree(base), base)
		has := map[string]string{}
		for _, d := range onBase {
			has[d.Path] = d.New.ID
		}
		introduced = slices.DeleteFunc(introduced, func(d git.Difference) bool { return has[d.Path] == d.New.ID })
	}
	paths := append([]string{}, git.Paths(introduced)...)
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// AreSigned reports whether each commit carries a signature. It checks none.
func AreSigned(ctx context.Context, repo git.Repo, commits ...string) (bool, error) {
	const longestHeader = 64 << 10
	signed := true
	err := repo.EachBlob(ctx, commits, longestHeader, func(_ int, commit []byte) {
		header, _, _ := strings.Cut(string(commit), "\n\n")
		signed = signed && strings.Contains(header, "\ngpgsig")
	})
	return signed, err
}
