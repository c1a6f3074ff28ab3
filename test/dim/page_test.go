package dim_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"paddock/test/chromium"
)

type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	ctx := chromium.Start(t)
	check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 900)))
	return browser{t, ctx}
}

func (b browser) load(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := chromedp.RunResponse(b.ctx, action)
	check(b.t, err)
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.load(chromedp.Click(chromedp.CSS(selector)))
}

func (b browser) expect(selector string, count int, text string) {
	b.t.Helper()
	texts, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent)", selector)))
	check(b.t, err)
	if all := strings.Join(texts, "\n"); len(texts) != count || !strings.Contains(all, text) {
		b.t.Fatalf("%s: want %d with %q, got %d: %.500q", selector, count, text, len(texts), all)
	}
}

// photograph saves both themes, if PADDOCK_SCREENSHOTS names a folder.
func (b browser) photograph(name string) {
	dir := os.Getenv("PADDOCK_SCREENSHOTS")
	if dir == "" {
		return
	}
	for _, theme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
		})
		check(b.t, err)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		check(b.t, err)
		check(b.t, os.WriteFile(filepath.Join(dir, name+"-"+theme+".png"), picture, 0o644))
	}
}

const sampleCode = `package client

// Get fetches one page.
func Get(ctx context.Context, url string) (*Page, error) {
	return fetch(ctx, url)
}
`

const sampleRetry = `	page, err := fetch(ctx, url)
	for try := 1; try < maxTries && isTemporary(err); try++ {
		time.Sleep(backoff << try)
		page, err = fetch(ctx, url)
	}
	return page, err
`

func TestPageInChromium(t *testing.T) {
	t.Parallel()
	b, w := newBrowser(t), newWorld(t)
	w.Run("dim", "review", "approve", "acme", "1", "--commit", w.propose("client", "Add a client", map[string]string{"client/get.go": sampleCode}))
	w.Run("dim", "review", "merge", "acme", "1")
	w.Run("git", "branch", "-M", "client", "main")
	w.propose("retry", "Retry requests that fail for a moment", map[string]string{
		"client/get.go": strings.Replace(sampleCode, "\treturn fetch(ctx, url)\n", sampleRetry, 1),
		".dim/setup.sh": "set -eu\ngo mod download\n",
	})
	w.propose("hostile", hostile, map[string]string{hostile: hostile + "\n"})
	w.Run("dim", "review", "comment", "acme", "3", hostile)

	b.load(chromedp.Navigate(w.Run("dim", "review", "web")))
	b.expect(".entry", 2, "<img src=x")
	b.expect("img", 0, "")
	b.photograph("list")

	// Comment, approve, be overtaken by a push, approve again, merge.
	b.click(`.entry[href$="/2"]`)
	b.expect("#authority li", 1, ".dim/setup.sh")
	b.expect("tr.del", 1, "return fetch(ctx, url)")
	b.expect("button[value=merge]:disabled", 1, "")
	check(t, chromedp.Do(b.ctx, chromedp.SendKeys(chromedp.CSS("textarea"), "Please say in the README how often it tries.")))
	b.click("button[value=comment]")
	b.expect(".comment", 1, "how often it tries")
	w.Run("git", "checkout", "-q", "retry")
	head := w.commit("Document the retries", map[string]string{"README.md": "hello\n\nRequests are tried up to four times.\n"})
	w.Run("dim", "x", "git", "push", "-q", w.url, "retry")
	b.click("button[value=approve]")
	b.expect(".alert", 1, "it has moved")
	b.expect("#state", 1, "open")
	b.click("button[value=approve]")
	b.expect(".checks .passed", 2, "is approved")
	b.photograph("review")
	b.click("button[value=merge]")
	b.expect("#state", 1, "merged")
	w.mainHas(head)

	b.load(chromedp.Navigate(w.Run("dim", "review", "web", "acme", "3")))
	for _, selector := range []string{"h1", ".file summary", "tr.add", ".comment p", ".files a", ".rows li"} {
		b.expect(selector, 1, "<img src=x onerror=alert(1)><U+001B>[2J<U+202E>")
	}
	b.expect("img", 0, "")

	// 5,000 files: all are listed, a page holds a hundred, and the last is one click away.
	many := map[string]string{}
	for i := range 5000 {
		many[fmt.Sprintf("pkg%02d/file%04d.txt", i/100, i)] = fmt.Sprintln("package", i/100)
	}
	w.propose("many", "Many files", many)
	b.load(chromedp.Navigate(w.Run("dim", "review", "web", "acme", "4")))
	b.expect(".files a", 5000, "file4999.txt")
	b.expect(".file", 100, "package 0")
	b.photograph("many")
	b.click(".files a:last-of-type")
	b.expect(".file:target", 1, "pkg49/file4999.txt")
	b.expect(".file:target tr.add", 1, "package 49")
}
