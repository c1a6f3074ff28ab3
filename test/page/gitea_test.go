//go:build backends

package page_test

import (
	"testing"

	"paddock/test/harness"
)

func TestBackendGitea(t *testing.T) {
	harness.NeedProgram(t, "gitea")
	w := newProject(t, "dim forge use gitea --port 0")
	readCommentAndMerge(newTab(t, startChromium(t)), w)
}
