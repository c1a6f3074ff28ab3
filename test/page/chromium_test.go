package page_test

import (
	"cmp"
	"context"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"paddock/test/chromium"
)

type chromiumTab struct{ ctx context.Context }

func startChromium(t *testing.T) browser { return chromiumTab{chromium.Start(t)} }

func (chromiumTab) name() string { return "chromium" }

func (c chromiumTab) visit(url string) error { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }

func (c chromiumTab) evaluate(expression string) (string, error) {
	return chromedp.Run(c.ctx, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
}

func (c chromiumTab) click(x, y, count int) error {
	for nth := 1; nth <= count; nth++ {
		if err := chromedp.Do(c.ctx, chromedp.MouseClickXY(float64(x), float64(y), chromedp.ClickCount(nth))); err != nil {
			return err
		}
	}
	return nil
}

func (c chromiumTab) press(key string) error {
	named := map[string]string{"Tab": kb.Tab, "Enter": kb.Enter, "Escape": kb.Escape, "Down": kb.ArrowDown, "End": kb.End}
	events := kb.Encode([]rune(cmp.Or(named[key], key))[0])
	// A character that is sent by itself is typed even if the page has taken the key, as no keyboard's is.
	if len(events) == 3 {
		events[0].Text = events[1].Text
		events = slices.Delete(events, 1, 2)
	}
	for _, event := range events {
		if _, err := chromedp.Call(c.ctx, input.DispatchKeyEvent, *event); err != nil {
			return err
		}
	}
	return nil
}

func (c chromiumTab) resize(width, height int) error {
	return chromedp.Do(c.ctx, chromedp.EmulateViewport(int64(width), int64(height)))
}

func (c chromiumTab) screenshot() ([]byte, error) {
	return chromedp.Run(c.ctx, chromedp.CaptureScreenshot())
}
