package page_test

import (
	"fmt"
	"strings"

	"paddock/internal/dim/review"
)

// holdUpdates keeps the page from learning of a push, as happens in the moment between two of its requests.
const holdUpdates = `((real) => {
	window.fetch = (address, options) => window.isHeld && address.includes("/status?") ? Promise.reject() : real(address, options);
	return window.isHeld = true;
})(fetch)`

func everyActionNamesWhatWasShown(p tab) {
	w := newProject(p.T)
	shown := w.push("A", map[string]string{"x": "a\n"})
	w.Run("dim", "review", "approve", "acme", "1", "--commit", shown)
	p.visit(w.link())
	read[bool](p, holdUpdates)
	w.Run("dim", "review", "approve", "acme", "1", "--commit", w.push("B", map[string]string{"x": "b\n"}))
	refusal := "changed since you were shown " + shown[:12]

	p.click("[value=merge]", "")
	p.click("dialog button", "Merge")
	p.see("#news", refusal)
	p.click("#review", "")
	p.write("On A.")
	for _, label := range []string{"Comment", "Reject"} {
		read[bool](p, `!document.querySelector("dialog .problem").replaceChildren()`)
		p.click("dialog button[aria-disabled=false]", label)
		p.see("dialog .problem", refusal)
	}
	p.click("dialog button[aria-disabled=false]", "Close the review")
	p.see("dialog", "without merging")
	p.click("dialog button", "Close the review")
	p.see("dialog .problem", refusal)
	w.wantState(review.Approved, 2)

	// Approve is refused too, however often it is pressed, since the page goes on naming what it shows.
	shown = w.push("C", map[string]string{"x": "c\n"})
	p.visit(w.link())
	read[bool](p, holdUpdates)
	w.push("D", map[string]string{"x": "d\n"})
	p.act("Approve")
	p.see("dialog .problem", "changed since you were shown "+shown[:12])
	read[bool](p, "window.isHeld = false")
	p.see("dialog .notice", "This has changed")
	p.click("dialog button", "Approve")
	p.see("dialog .problem", "Read the new version first")
	p.see(".code.add", "c")
	w.wantState(review.Open, 2)
}

func theNoticeOfAMoveStaysInView(p tab) {
	w := newProject(p.T)
	w.push("A", manyFiles(40))
	p.visit(w.link())
	head := w.push("B", map[string]string{"pkg01/file039.txt": "changed\n"})
	p.seeOnScreen("#standing p", head[:12])
	for range 10 {
		p.click("#next", "")
	}
	p.await("scrollY > 500")
	p.seeOnScreen("#standing p", head[:12])
	p.photograph("moved")
	// What is read meanwhile is still the version that the page began with.
	p.click(".file-list a", "file039")
	p.seeOnScreen(".code.add", "this is file 39")
	p.seeOnScreen("#standing p", head[:12])
}

func aDoubleClickDoesOneThing(p tab) {
	w := newProject(p.T)
	w.push("A", map[string]string{"x": "a\n"})
	p.visit(w.link())
	mergeX, mergeY := p.middleOf("[value=merge]", "")
	head := w.push("B", map[string]string{"x": "b\n"})
	p.doubleClick("#standing button", "Show the new version")
	p.see("#shown", head[:12])
	p.click("#review", "")
	p.doubleClick("dialog button", "Approve")
	p.see("#news", "You approved")
	w.wantState(review.Approved, 1)
	if x, y := p.middleOf("[value=merge]", ""); x != mergeX || y != mergeY {
		p.Errorf("Merge has moved from %d,%d to %d,%d", mergeX, mergeY, x, y)
	}
	p.doubleClick("[value=merge][aria-disabled=false]", "")
	p.see("dialog", "Merge "+head[:12]+" into main?")
	w.wantState(review.Approved, 1)
	p.doubleClick("dialog button", "Merge")
	p.see("#news.good", "You merged")
	p.seeNo(".problem:not(:empty), .notice.bad")
	w.wantState(review.Merged, 2)
}

func typedTextIsKept(p tab) {
	w := newProject(p.T)
	head := w.push("A", manyFiles(3))
	w.Run("dim", "review", "approve", "acme", "1", "--commit", head)
	p.visit(w.link())
	p.click(".number.add", "1")
	p.write("Half a")
	p.click("#next", "")
	p.click("#split", "")
	p.click("#split", "")
	p.click("#review", "")
	p.write("Thanks")
	p.press("Escape")
	p.await(`performance.getEntriesByType("resource").some((e) => e.name.includes("/draft?") && e.startTime > JSON.parse(localStorage.getItem(
		Object.keys(localStorage).find((key) => key.startsWith("draft")))).saved - performance.timeOrigin)`)

	// A new controller has a new port, for which the browser has kept nothing.
	p.visit(strings.TrimSuffix(w.link(), "acme/1"))
	w.Run("dim", "controller", "stop")
	p.visit(w.link())
	p.await(`document.querySelector(".unsent textarea")?.value === "Half a"`)
	p.click("[value=merge]", "")
	p.see("dialog", "This also sends your comment and 1 line comment.")
	p.click("dialog label", "Squash")
	p.click("dialog button", "Merge")
	p.see("#conversation", "Thanks")
	p.seeNo(".unsent")
	if r := w.review(); r.MergeCommit == head || r.Comments[1].Body != "Thanks" || r.Comments[1].Lines[0].Text != "Half a" {
		p.Errorf("the review is %+v", r)
	}
}

func aLargeFileHidesNoOther(p tab) {
	w := newProject(p.T)
	w.push("Large", map[string]string{
		"a-large.txt": strings.Repeat(strings.Repeat("x", 9<<10)+"\n", 1<<10), "b-long.txt": strings.Repeat("line\n", 1600), "dabs.yaml": "egress: open\n",
	})
	p.visit(w.link())
	p.see(".code.add", "egress: open")
	p.click(".file:nth-child(1) button", "Show it")
	p.see(".file:nth-child(1) .note", "too long to lay out")
	p.photograph("large")
	if size := read[int](p, "fetch("+find(".file a", "plain text")+".href).then((r) => r.text()).then((text) => text.length)"); size < 9<<20 {
		p.Errorf("the plain diff has %d bytes", size)
	}
	p.click(".file:nth-child(2) button", "Show it")
	p.see(".number.add", "1600")
}

func longNamesFitAPhone(p tab) {
	w := newProject(p.T)
	name := ".github/workflows/" + strings.Repeat("a-long-name-", 8) + "/release.sh"
	w.Write(name, strings.Repeat("echo one step of many\n", 80))
	w.push("A title that is a good deal wider than the screen of a phone", map[string]string{"client/get.go": withRetries()})
	p.resize(390, 844)
	p.visit(w.link())
	p.see(".facts", "runs with authority")
	p.audit("phone")
	p.click("#next", "")
	p.photograph("phone-file")
	p.await(`document.querySelector(".file-head").offsetHeight < 130 && document.documentElement.scrollWidth <= 390`)
	read[bool](p, "!scrollBy(0, 700)")
	p.await(`document.elementFromPoint(200, 110).closest(".diff")`)
	p.click(".number.add", "40")
	p.write("Why?")
	p.photograph("phone-comment")
	p.click("#review", "")
	p.seeOnScreen("dialog button", "Approve")
	p.photograph("phone-dialog")
}

func manyFilesByKeyboard(p tab) {
	w := newProject(p.T)
	head := w.push("Many files", manyFiles(400))
	p.visit(w.link())
	p.await(`document.querySelectorAll(".file-list a").length === 400`)
	tabTo := func(selector string, most int) {
		p.Helper()
		for presses := 0; !read[bool](p, fmt.Sprintf("document.activeElement.matches(%q)", selector)); presses++ {
			if presses == most {
				p.Fatalf("%s is more than %d presses of Tab away", selector, most)
			}
			p.press("Tab")
		}
	}
	tabTo("#next", 6)
	tabTo(".fold", 10)
	p.press("j", "m")
	p.see(".totals", "1 of 400 read")
	p.press("t", "Down", "End", "Enter")
	p.seeOnScreen(".code.add", "this is file 399")
	p.see(".position", "400 of 400")
	p.press("n", "c")
	p.write("Last.")
	p.press("Escape")
	p.photograph("many")
	p.seeOnScreen("#review", "")
	p.seeOnScreen("[value=merge]", "")
	p.press("r")
	tabTo("[value=approve]", 4)
	p.press("Enter")
	p.see("[value=merge][aria-disabled=false]", "")
	p.press("b", "Tab", "Enter")
	tabTo("dialog [value=merge]", 1)
	p.press("Enter")
	p.see(".bar .tag", "merged")
	w.wantOnMain(head)
	if where := w.review().Comments[0].Lines[0].Where(); where != "pkg19/file399.txt:1" {
		p.Errorf("the comment is on %s", where)
	}
}

func closingAsksAndCanBeUndone(p tab) {
	w := newProject(p.T)
	w.push("A", map[string]string{"x": "a\n"})
	p.visit(w.link())
	p.act("Close the review")
	p.see("dialog", "you can reopen it")
	p.press("Enter") // on Cancel
	p.seeNo("dialog")
	w.wantState(review.Open, 0)
	p.act("Close the review")
	p.see("dialog", "you can reopen it")
	p.click("dialog button", "Close the review")
	p.see(".bar .tag", "closed")
	p.act("Reopen")
	p.see("#news", "You reopened")
	w.wantState(review.Open, 2)
}

func aWrongAddressIsExplained(p tab) {
	w := newProject(p.T)
	list := w.Run("dim", "review", "web")
	for _, path := range []string{"acme/7", "other/1", "no/such/thing"} {
		p.visit(list + path)
		p.see(".problem", "There is no review "+path)
	}
	p.audit("not-found")
	p.click("a", "See the reviews")
	p.see(".note code", "-o review")
	if text := read[string](p, "document.body.innerText"); strings.Contains(text, "`") {
		p.Errorf("the page has backticks: %s", text)
	}
	p.visit(strings.TrimSuffix(list, "/") + "x/")
	p.see("main code", "dim review web")
	p.audit("old-link")
}
