// Package chromium starts a headless Chromium that reaches only loopback.
package chromium

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"paddock/test/harness"
)

// Start returns the context of a tab, which lasts until the test ends.
func Start(t *testing.T) context.Context {
	ctx, stop := Launch(harness.NeedProgram(t, "chromium"))
	t.Cleanup(stop)
	return ctx
}

// Launch is Start outside a test.
func Launch(program string) (tab context.Context, stop func()) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost"), chromedp.WSURLReadTimeout(time.Minute))
	limited, stopTimer := context.WithTimeout(context.Background(), 8*time.Minute)
	browser, stopBrowser := chromedp.NewExecAllocator(limited, options...)
	tab, stopTab := chromedp.NewContext(browser)
	return tab, func() {
		stopTab()
		stopBrowser()
		stopTimer()
	}
}
