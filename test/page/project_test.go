package page_test

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"strings"
	"testing"

	"paddock/internal/dim/review"
	"paddock/test/harness"
)

// A project is dim's project acme, whose repository app protects main, and a clone of that.
type project struct {
	repository
	url string
}

// newProject runs the commands in first before it makes the project.
func newProject(t *testing.T, first ...string) project {
	w := project{repository: newRepository(t, map[string]string{
		"go.mod": "module client\n\nrequire a.example/http v1.2.0\n", "logo.png": picture(60, color.RGBA{200, 60, 60, 255}), "notes.txt": "one\ntwo\n", "run.sh": "true\n",
	})}
	for _, command := range first {
		w.Run("sh", "-c", command)
	}
	w.Run("dim", "project", "create", "acme", "--root", "app", "--url", w.Dir, "--protect", "main")
	w.url = w.Run("dim", "repo", "url", "acme", "app")
	w.Run("git", "checkout", "-qb", "topic")
	return w
}

func picture(width int, fill color.Color) string {
	canvas := image.NewRGBA(image.Rect(0, 0, width, 40))
	draw.Draw(canvas, canvas.Bounds(), image.NewUniform(fill), image.Point{}, draw.Src)
	var file bytes.Buffer
	_ = png.Encode(&file, canvas)
	return file.String()
}

// push commits to the branch of review 1, which the first push opens.
func (w project) push(message string, files map[string]string, options ...string) string {
	w.Helper()
	head := w.commit(message, files, options...)
	w.Run("dim", "x", "git", "push", "-qf", "-o", "review", w.url, "topic")
	return head
}

func (w project) link() string { return w.Run("dim", "review", "web", "acme", "1") }

// review goes by the list, since show would count as a look.
func (w project) review() review.Review {
	return harness.Decode[[]review.Review](w.User, "dim", "review", "list", "acme", "--all")[0]
}

func (w project) wantState(state review.State, comments int) {
	w.Helper()
	if r := w.review(); r.State != state || len(r.Comments) != comments {
		w.Fatalf("want %s with %d comments, got %s with %+v", state, comments, r.State, r.Comments)
	}
}

func (w project) wantOnMain(commit string) {
	w.Helper()
	if main := w.Run("dim", "x", "git", "ls-remote", w.url, "refs/heads/main"); !strings.HasPrefix(main, commit) {
		w.Fatalf("main is %s, want %s", main, commit)
	}
}
