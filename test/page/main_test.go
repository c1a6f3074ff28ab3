// Package page_test uses the review page in real browsers, as a person would.
package page_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"paddock/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "dabs", "dim", "paddock-helper") }

func TestInChromium(t *testing.T) { runStories(t, startChromium(t)) }

// runStories gives each story the same tab, and a world of its own. Without names it runs them all.
func runStories(t *testing.T, b browser, names ...string) {
	stories := []struct {
		name string
		run  func(tab)
	}{
		{"ReadCommentAndMerge", func(p tab) { readCommentAndMerge(p, newProject(p.T)) }},
		{"EveryActionNamesWhatWasShown", everyActionNamesWhatWasShown},
		{"TheNoticeOfAMoveStaysInView", theNoticeOfAMoveStaysInView},
		{"ADoubleClickDoesOneThing", aDoubleClickDoesOneThing},
		{"TypedTextIsKept", typedTextIsKept},
		{"ALargeFileHidesNoOther", aLargeFileHidesNoOther},
		{"LongNamesFitAPhone", longNamesFitAPhone},
		{"ManyFilesByKeyboard", manyFilesByKeyboard},
		{"ClosingAsksAndCanBeUndone", closingAsksAndCanBeUndone},
		{"AWrongAddressIsExplained", aWrongAddressIsExplained},
		{"OpenedRowsAreTheFiles", openedRowsAreTheFiles},
		{"TextStaysText", textStaysText},
		{"AFailedRunShowsItsLog", aFailedRunShowsItsLog},
		{"ReviewAndLandATask", reviewAndLandATask},
		{"ARangeReachesAStoppedAgent", aRangeReachesAStoppedAgent},
		{"LandACopy", landACopy},
		{"CompareAttempts", compareAttempts},
	}
	for _, story := range stories {
		if len(names) == 0 || slices.Contains(names, story.name) {
			t.Run(story.name, func(t *testing.T) { story.run(newTab(t, b)) })
		}
	}
}

// A repository is a user in a new Git repository.
type repository struct{ harness.User }

const clientCode = `package client

import (
	"context"
	"time"
)

const (
	timeout  = 10 * time.Second
	maxTries = 4
	backoff  = 50 * time.Millisecond
)

// Get fetches one page.
func Get(ctx context.Context, url string) (*Page, error) {
	ctx, stop := context.WithTimeout(ctx, timeout)
	defer stop()
	return fetch(ctx, url)
}
`

func newRepository(t *testing.T, files map[string]string) repository {
	r := repository{harness.NewUser(t, t.TempDir())}
	r.Run("git", "init", "-q")
	r.write(map[string]string{"README.md": "hello\n", "client/get.go": clientCode})
	r.commit("Start", files)
	return r
}

func (r repository) write(files map[string]string) {
	for name, text := range files {
		path := filepath.Join(r.Dir, name)
		r.Check(os.MkdirAll(filepath.Dir(path), 0o755))
		r.Check(os.WriteFile(path, []byte(text), 0o644))
	}
}

func (r repository) commit(message string, files map[string]string, options ...string) string {
	r.Helper()
	r.write(files)
	r.Run("git", "add", "-A")
	r.Run(append([]string{"git", "commit", "-qm", message}, options...)...)
	return r.Run("git", "rev-parse", "HEAD")
}

func manyFiles(count int) map[string]string {
	files := map[string]string{}
	for i := range count {
		files[fmt.Sprintf("pkg%02d/file%03d.txt", i/20, i)] = fmt.Sprintln("this is file", i)
	}
	return files
}
