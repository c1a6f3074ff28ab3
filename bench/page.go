package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"paddock/test/chromium"
	"paddock/test/harness"
)

// benchPage times the first screen of a change to 400 files, in a repository of about 1,200 and one of 15,000.
func benchPage() error {
	goroot, err := output("go", "env", "GOROOT")
	if err != nil {
		return err
	}
	tab, stop := chromium.Launch("chromium")
	defer stop()
	top, err := os.Getwd()
	if err == nil {
		err = chromedp.Do(tab, chromedp.EmulateViewport(1280, 900))
	}
	for _, tree := range []benchTree{{name: "small", source: filepath.Join(goroot, "src", "runtime")}, {name: "large", source: goroot}} {
		if err == nil {
			err = errors.Join(benchPagesOf(tab, tree), os.Chdir(top))
		}
	}
	return err
}

func benchPagesOf(tab context.Context, tree benchTree) (err error) {
	if err := tree.enter(); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, command("dim", "controller", "stop")(), harness.RemoveNodes(os.Getenv("HOME")))
	}()
	// One line in forty changes in each file.
	_, err = output("sh", "-ec", `echo 'recipes: {job: {image: shell, command: [sh, -c], sources: [{mount: ., path: /work}]}}' >dabs.yaml
git add dabs.yaml; git commit -qm recipes
dim project create `+tree.name+` --root app --url "$PWD" --protect main
dabs run job 'exec sleep 600' --name change --detach
(cd "$(dabs cd change)"; git ls-files '*.go' | head -400 | xargs sed -i '1~40s|$| // changed|'; git commit -qam change)
dim x git push -q -o review "$(dim repo url `+tree.name+` app)" dabs/change
sleep 1; sync -f .`)
	if err != nil {
		return err
	}
	reviewLink, err := output("dim", "review", "web", tree.name, "1")
	if err != nil {
		return err
	}
	if err := compareFirstScreen(tab, "dim: first screen of 400 files", reviewLink); err != nil {
		return err
	}
	server := exec.Command("dabs", "web", "change")
	printed, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Process.Signal(os.Interrupt), server.Wait()) }()
	taskLink, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		return err
	}
	return compareFirstScreen(tab, "dabs: first screen of 400 files", strings.TrimSpace(taskLink))
}

func compareFirstScreen(tab context.Context, what, link string) error {
	const rounds, allowance = 11, 200 * time.Millisecond
	var ours, peers []time.Duration
	for range rounds {
		drawn, err := firstScreen(tab, link)
		if err != nil {
			return err
		}
		diffed, err := step{run: command("git", "diff", "main...dabs/change")}.time()
		if err != nil {
			return err
		}
		ours, peers = append(ours, drawn), append(peers, diffed)
	}
	slices.Sort(ours)
	slices.Sort(peers)
	drawn, diffed := ours[rounds/2], peers[rounds/2]
	report(what, fmt.Sprintf("%s; git diff %s", millis(drawn), millis(diffed)), "2x + 200 ms", drawn <= 2*diffed+allowance)
	return nil
}

// The page's main element is painted together with its first files.
const awaitFirstPaint = `new Promise((resolve, reject) => new PerformanceObserver((entries) => {
	const paint = entries.getEntries().find((entry) => entry.element?.closest("main, header"));
	if (paint) document.querySelector(".code.add") ? resolve(paint.startTime) : reject(new Error(document.body.innerText));
}).observe({type: "largest-contentful-paint", buffered: true}))`

// firstScreen takes the browser's own time from the start of the navigation, with nothing in its cache.
func firstScreen(tab context.Context, link string) (time.Duration, error) {
	if _, err := chromedp.Call(tab, network.ClearBrowserCache, cdp.Empty{}); err != nil {
		return 0, err
	}
	if err := chromedp.Do(tab, chromedp.Navigate(link)); err != nil {
		return 0, err
	}
	milliseconds, err := chromedp.Run(tab, chromedp.Evaluate[float64](awaitFirstPaint, chromedp.EvalAwaitPromise))
	if err != nil {
		return 0, err
	}
	// What the page goes on to load must not slow the peer, or the next round.
	err = chromedp.Do(tab, chromedp.Navigate("about:blank"), chromedp.Sleep(300*time.Millisecond))
	return time.Duration(milliseconds * float64(time.Millisecond)), err
}
