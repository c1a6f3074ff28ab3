package urls_test

import (
	"context"
	"testing"

	"github.com/chromedp/chromedp"

	"paddock/test/chromium"
)

// expectInChromium opens a server's page, whose script makes a WebSocket round
// trip. It returns the address that the browser then shows.
func expectInChromium(t *testing.T, ctx context.Context, url, server string) string {
	t.Helper()
	_, err := chromedp.RunResponse(ctx, chromedp.Navigate(url))
	check(t, err)
	check(t, chromedp.Do(ctx, chromedp.WaitVisible(chromedp.CSS("p"))))
	shown, err := chromedp.Run(ctx, chromedp.Evaluate[[]string](`[document.querySelector("p").textContent, location.href]`))
	check(t, err)
	same(t, shown[0], server+" heard ping")
	return shown[1]
}

func TestInChromium(t *testing.T) {
	w := newWorld(t)
	tab := chromium.Start(t)
	w.workspace("web")
	expectInChromium(t, tab, w.in("web", "dim external-url request --port 3000 --path /page"), "web")

	w.dim(adding("http", "private", "private.localhost", `"access":"link"`)...)
	link := w.request("web", "--ingress", "private", "--path", "/page")
	same(t, expectInChromium(t, tab, link, "web"), "http://"+parse(t, link).Host+"/page")
}
