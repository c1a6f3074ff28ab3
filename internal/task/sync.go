package task

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"paddock/internal/box"
)

// TellOfConflicts asks the task's agent to finish a merge of the base, and reports whether
// it could. Nothing is typed for a plain command, or for an agent that has asked a
// question, which would take the text for its answer.
func (t *Task) TellOfConflicts(ctx context.Context, base string, paths []string) (told bool, err error) {
	t.Refresh(ctx)
	if !t.IsAgent() || (t.Status != box.Working && t.Status != box.Done) {
		return false, nil
	}
	err = t.tasks.Send(ctx, t.Name, conflictMessage(base, paths))
	return err == nil, err
}

func conflictMessage(base string, paths []string) string {
	const mostNamed = 50
	var names []string
	for _, path := range paths[:min(len(paths), mostNamed)] {
		// Quoted, so that no name can press a key.
		names = append(names, strconv.Quote(path))
	}
	if len(paths) > mostNamed {
		names = append(names, fmt.Sprintf("and %d more that git status lists", len(paths)-mostNamed))
	}
	return fmt.Sprintf("I am merging %s into your branch, and these files conflict: %s. "+
		"In each conflict your side comes first, with your uncommitted changes. "+
		"Resolve them, git add them, and finish the merge with git commit. Do not abort it.", base, strings.Join(names, ", "))
}
