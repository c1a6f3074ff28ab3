package page_test

import (
	"image/color"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/dim/review"
)

func withRetries() string {
	return strings.Replace(clientCode, "\treturn fetch(ctx, url)\n", `	page, err := fetch(ctx, url)
	for try := 1; try < maxTries && isTemporary(err); try++ {
		time.Sleep(backoff << try)
		page, err = fetch(ctx, url)
	}
	return page, err
`, 1)
}

func readCommentAndMerge(p tab, w project) {
	w.commit("Retry requests\n\nA server that restarts drops one request.", map[string]string{"client/get.go": withRetries()})
	w.Check(os.Chmod(filepath.Join(w.Dir, "run.sh"), 0o755))
	w.push("Retry requests that fail for a moment", map[string]string{
		".dim/setup.sh": "set -eu\ngo mod download\n", "notes.txt": "one \ntwo\r\nthree", "logo.png": picture(90, color.RGBA{40, 120, 200, 255}),
		"go.mod": "module client\n\nrequire a.example/http v1.3.0\nrequire b.example/retry v0.1.0\n",
	})
	p.visit(w.Run("dim", "review", "web"))
	p.see(".entry .needs", "Waits for your verdict")
	p.audit("list")
	p.click(".entry a", "Retry requests")

	p.see("#authority", ".dim/setup.sh")
	p.see("#dependencies", "a.example/http v1.2.0 → v1.3.0")
	p.see(".code.add .keyword", "for")
	p.see(".code.add .word", "3")
	p.see(".code.add .trailing", " ")
	p.see(".code.add .ending", "CRLF")
	p.see(".code.add .ending", "no newline")
	p.see(".facts", "100644 → 100755")
	p.see("figcaption", "Before, 60 × 40")
	p.see("figcaption", "After, 90 × 40")
	p.audit("review")

	p.click(".gap button", "Show 14 lines")
	p.see(".code.same .string", `"context"`)
	p.click("#split", "")
	p.see(".split tr:has(.code.del):has(.code.add)", "return fetch(ctx, url)")
	p.click(".number.add", "20")
	p.write("Heed ctx.")
	p.click(".unsent button", "Done")
	p.audit("split")
	p.click("#split", "")
	p.click(".file:nth-child(1) .read", "")
	p.see(".totals", "1 of 6 read")

	p.click("#commits a", "Retry requests")
	p.see(".commit", "A server that restarts drops one request.")
	p.see(".totals", "0 of 1 read")
	p.choose("All changes")
	p.click("#review", "")
	p.write("Nearly.")
	p.audit("dialog")
	p.click("dialog button", "Reject")
	p.see(".bar .tag", "rejected")
	p.see(".thread", "Heed ctx.")
	said := w.review().Comments[0]
	if c := said.Lines[0]; said.Body != "Nearly." || c.Where() != "client/get.go:20" || c.Code != "\t\ttime.Sleep(backoff << try)\n" || c.Text != "Heed ctx." {
		p.Fatalf("the review has %+v", said)
	}

	// After an amend, only its edit is new, and the file that is the same stays read.
	head := w.push("Retry requests that fail for a moment", map[string]string{"client/get.go": strings.Replace(withRetries(), "time.Sleep(", "pause(ctx, ", 1)}, "--amend")
	p.click("#standing button", "Show the new version")
	p.see("#shown", head[:12])
	p.see(".totals", "1 of 6 read")
	p.choose("Since your last look")
	p.see(".totals", "0 of 1 read+1 −1")
	p.see(".code.add", "pause(ctx")
	p.photograph("since")
	p.act("Approve")
	p.click("[value=merge][aria-disabled=false]", "")
	p.click("dialog button", "Merge")
	p.see(".bar .tag", "merged")
	w.wantOnMain(head)
}

const hostile = "<img src=x onerror=alert(1)>\x1b[2J\u202e"

func textStaysText(p tab) {
	w := newProject(p.T)
	w.push(hostile, map[string]string{hostile: hostile + "\n", "drawing.svg": `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>document.title = "ran"</script></svg>`})
	w.Run("dim", "review", "comment", "acme", "1", hostile)
	const spelled = "<img src=x onerror=alert(1)><U+001B>[2J<U+202E>"
	p.visit(w.Run("dim", "review", "web"))
	p.see(".entry", spelled)
	p.seeNo("img")
	p.visit(w.link())
	for _, selector := range []string{"h1", ".fold", ".code.add", ".said", ".file-list a", "#commits a", "#view"} {
		p.see(selector, spelled)
	}
	p.see("figcaption", "After, 9 × 9")
	p.seeNo("img[src=x]")
	if title := read[string](p, "document.title"); title != spelled+" · dim" {
		p.Errorf("the title is %q", title)
	}
}

func aFailedRunShowsItsLog(p tab) {
	w := newProject(p.T, `mkdir -p .github/workflows
echo 'on: pull_request
jobs: {test: {runs-on: dim, steps: [{uses: actions/checkout@v4}, {run: sh test.sh}]}}' >.github/workflows/test.yml
echo 'seq 100; echo --- FAIL: TestRetry; seq 100; false' >test.sh
git add -A && git commit -qm Workflow`)
	w.Run("dim", "ci", "runner", "enable", "acme")
	head := w.push("Topic", map[string]string{"x": "x\n"})
	p.visit(w.link())
	p.seeOnScreen(".log mark", "--- FAIL: TestRetry")
	p.audit("failed-run")
	if text := read[string](p, `document.querySelector("#checks").innerText`); strings.Contains(text, "dim ci") || strings.Contains(text, "`") {
		p.Errorf("the checks speak to a terminal: %.300s", text)
	}
	p.act("Approve")
	p.click("[value=merge][aria-disabled=false]", "")
	p.click("dialog button", "Merge")
	p.see("dialog .problem", "Merge although CI has failed")
	w.wantState(review.Approved, 1)
	p.click("dialog label", "although")
	p.click("dialog button", "Merge")
	p.see(".bar .tag", "merged")
	w.wantOnMain(head)
}
