package change

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"paddock/internal/git"
)

const longestMessage = 64 << 10

// A Step is one of a Set's Commits in full, with what it changes by itself.
type Step struct {
	*Set
	Author, Message string
	Time            time.Time
	// IsMerge says that it has several parents. It is compared with the first.
	IsMerge bool
}

// Step describes one of the Set's Commits.
func (s *Set) Step(ctx context.Context, id string) (Step, error) {
	if !slices.ContainsFunc(s.Commits, func(c Commit) bool { return c.ID == id }) {
		return Step{}, fmt.Errorf("%q is not among the commits of this change", id)
	}
	record, err := s.repo.Run(ctx, "log", "-1", "--format=%P%n%aI%n%an <%ae>%n%B", id)
	if err != nil {
		return Step{}, err
	}
	fields := append(strings.SplitN(record, "\n", 4), "", "", "")
	parents := strings.Fields(fields[0])
	step := Step{Author: fields[2], Message: strings.TrimRight(fields[3], "\n"), IsMerge: len(parents) > 1}
	if len(step.Message) > longestMessage {
		step.Message = step.Message[:longestMessage] + "\n[the message is cut here, at 64 KiB]"
	}
	step.Time, _ = time.Parse(time.RFC3339, fields[1]) // a commit may carry any date, or none
	from := git.EmptyTree(id)
	if len(parents) > 0 {
		from = parents[0]
	}
	step.Set, err = Describe(ctx, s.repo, Between(from, id), s.host)
	return step, err
}

// UncommittedPart describes what the work has on top of its last commit.
func (s *Set) UncommittedPart(ctx context.Context) (*Set, error) {
	if s.Uncommitted == "" {
		return Describe(ctx, s.repo, Between(s.to, s.to), s.host)
	}
	return Describe(ctx, s.repo, Between(s.Head, s.Uncommitted), s.host)
}
