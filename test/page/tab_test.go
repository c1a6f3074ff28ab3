package page_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"paddock/test/harness"
)

// A browser has one tab, and is driven by real input events.
type browser interface {
	name() string
	visit(url string) error
	// evaluate awaits an expression whose value is text.
	evaluate(expression string) (string, error)
	click(x, y, count int) error
	// press takes a character, or the name of a key.
	press(key string) error
	resize(width, height int) error
	screenshot() ([]byte, error)
}

type tab struct {
	*testing.T
	browser browser
}

func newTab(t *testing.T, b browser) tab {
	p := tab{t, b}
	p.resize(1280, 800)
	t.Cleanup(func() {
		if t.Failed() {
			p.photograph("failure")
		}
		p.checkQuiet()
		p.check(b.visit("about:blank"))
	})
	return p
}

func (p tab) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p tab) resize(width, height int) { p.check(p.browser.resize(width, height)) }

const listenForErrors = `window.errors = [];
addEventListener("error", (e) => errors.push(e.message));
addEventListener("unhandledrejection", (e) => errors.push(e.reason + " " + e.reason.stack));
addEventListener("securitypolicyviolation", (e) => errors.push("refused by " + e.violatedDirective + " in " + e.sourceFile));
""`

func (p tab) visit(url string) {
	p.Helper()
	p.checkQuiet()
	p.check(p.browser.visit(url))
	_, err := p.browser.evaluate(listenForErrors)
	p.check(err)
	p.await(`document.querySelector("main")`)
}

// checkQuiet fails if a script of the page has failed, or has broken the content policy.
func (p tab) checkQuiet() {
	p.Helper()
	if errors := read[[]string](p, "window.errors ?? []"); len(errors) > 0 {
		p.Errorf("the page had errors: %q", errors)
	}
}

func read[T any](p tab, expression string) (value T) {
	p.Helper()
	text, err := p.browser.evaluate("(async () => JSON.stringify(await (" + expression + ")))()")
	p.check(err)
	p.check(json.Unmarshal([]byte(text), &value))
	return value
}

// await waits for an expression to be true. It may fail meanwhile, as while a page loads.
func (p tab) await(expression string) {
	p.Helper()
	if !harness.Eventually(func() bool {
		text, _ := p.browser.evaluate("String(Boolean(" + expression + "))")
		return text == "true"
	}) {
		p.Fatalf("never true: %s\nthe page says: %.600q", expression, read[string](p, "document.body.innerText"))
	}
}

// find is an expression for the first element of a selector that has some text.
func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.textContent.includes(%q))", selector, text)
}

func (p tab) see(selector, text string) {
	p.Helper()
	p.await(find(selector, text) + "?.checkVisibility()")
}

func (p tab) seeNo(selector string) {
	p.Helper()
	p.await("!" + find(selector, ""))
}

// seeOnScreen also requires that nothing covers the element, with no scrolling.
func (p tab) seeOnScreen(selector, text string) {
	p.Helper()
	p.await(fmt.Sprintf(`((e, box = e.getBoundingClientRect()) =>
		e.contains(document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2)))(%s)`, find(selector, text)))
}

func (p tab) middleOf(selector, text string) (x, y int) {
	p.Helper()
	p.see(selector, text)
	point := read[[2]float64](p, fmt.Sprintf(`(async (e) => {
		if (!e.closest(".bar")) e.scrollIntoView({block: e.closest(".side") ? "nearest" : "center"});
		await new Promise(requestAnimationFrame);
		const box = e.getClientRects()[0];
		return [box.left + box.width / 2, box.top + box.height / 2];
	})(%s)`, find(selector, text)))
	return int(point[0]), int(point[1])
}

func (p tab) click(selector, text string) {
	p.Helper()
	x, y := p.middleOf(selector, text)
	p.check(p.browser.click(x, y, 1))
}

func (p tab) doubleClick(selector, text string) {
	p.Helper()
	x, y := p.middleOf(selector, text)
	p.check(p.browser.click(x, y, 2))
}

func (p tab) press(keys ...string) {
	p.Helper()
	for _, key := range keys {
		p.check(p.browser.press(key))
	}
}

func (p tab) write(text string) { p.press(strings.Split(text, "")...) }

// choose picks a view. A select's own menu is no part of the page, so it takes no input events.
func (p tab) choose(label string) {
	p.Helper()
	option := find("#view option", label)
	p.await(option)
	read[bool](p, "((o) => (o.selected = true) && o.parentElement.dispatchEvent(new Event('change')))("+option+")")
}

// act presses one of the buttons of the review.
func (p tab) act(label string) {
	p.Helper()
	p.click("#review", "")
	p.click("dialog button[aria-disabled=false]", label)
}

func (p tab) inBothThemes(do func(theme string)) {
	for _, theme := range []string{"dark", "light"} {
		read[string](p, fmt.Sprintf("document.documentElement.style.colorScheme = %q", theme))
		do(theme)
	}
}

// audit runs axe-core's rules for WCAG 2.2 AA and its best practices.
func (p tab) audit(name string) {
	p.Helper()
	axe, err := os.ReadFile("/opt/paddock-npm/node_modules/axe-core/axe.min.js")
	p.Run("audit-"+name, func(t *testing.T) {
		harness.Need(t, err == nil, "axe-core, which .ci/install test installs")
		p := tab{t, p.browser}
		_, err = p.browser.evaluate(string(axe) + `; ""`)
		p.check(err)
		p.inBothThemes(func(theme string) {
			rules := `["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]`
			if theme == "dark" {
				rules = `{type: "rule", values: ["color-contrast"]}`
			}
			for _, fault := range read[[]string](p, `axe.run({preload: false, runOnly: `+rules+`}).then((result) =>
				result.violations.flatMap((v) => v.nodes.slice(0, 3).map((n) => v.id + " at " + n.target + ": " + n.failureSummary)))`) {
				t.Errorf("%s: %s", theme, fault)
			}
		})
	})
	p.photograph(name)
}

// photograph saves both themes, if PADDOCK_SCREENSHOTS names a folder.
func (p tab) photograph(name string) {
	dir := os.Getenv("PADDOCK_SCREENSHOTS")
	if dir == "" {
		return
	}
	p.inBothThemes(func(theme string) {
		time.Sleep(100 * time.Millisecond) // for the paint
		picture, err := p.browser.screenshot()
		p.check(err)
		p.check(os.WriteFile(filepath.Join(dir, p.browser.name()+"-"+name+"-"+theme+".png"), picture, 0o644))
	})
}
