package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"paddock/test/harness"
)

const (
	peerBackend = "127.0.0.1:3000"
	peerFront   = "127.0.0.1:8080"
	// Caddy keeps 32 idle connections to an upstream by default, and would
	// spend its time making new ones.
	caddyfile = `{
	admin off
	auto_https off
	persist_config off
}
http://web--0.localhost:8080 {
	bind 127.0.0.1
	reverse_proxy ` + peerBackend + ` {
		transport http {
			keepalive_idle_conns_per_host 512
		}
	}
}
`
)

// benchIngress loads the same server twice with wrk: in a workspace through
// its URL, and on the host through Caddy.
func benchIngress() error {
	work, err := os.Getwd()
	if err != nil {
		return err
	}
	_, _ = os.Setenv("DIM_STATE_ROOT", filepath.Join(work, "state")), os.Setenv("DIM_GITEA_PORT", "0")
	defer func() { _ = command("sh", "-c", "dim workspace discard web --yes --purge; dim controller stop")() }()
	link, err := output("sh", "-ec", `{
		git init -q app && git -C app commit -q --allow-empty -m Start
		dim project create bench --root app --url "$PWD/app" && dim workspace create bench web
		dim exec web -- sh -c 'cd && cat >devserver && chmod +x devserver' <"$(command -v devserver)"
		dim exec web -- sh -c '(setsid ~/devserver hello 127.0.0.1:3000 </dev/null 2>/dev/null &) | head -n 1'
	} >&2
	dim external-url request --workspace web --port 3000`)
	if err != nil {
		return err
	}
	ours, err := url.Parse(link)
	if err = errors.Join(err, os.WriteFile("Caddyfile", []byte(caddyfile), 0o644)); err != nil {
		return err
	}
	for _, peer := range []*exec.Cmd{exec.Command("devserver", "hello", peerBackend), exec.Command("caddy", "run")} {
		if err := peer.Start(); err != nil {
			return err
		}
		defer func() { _, _ = peer.Process.Kill(), peer.Wait() }()
	}
	fronts := [2]string{"127.0.0.1:" + ours.Port(), peerFront}
	for _, front := range fronts {
		if !harness.Eventually(func() bool {
			reply, _ := output("curl", "-sH", "Host: "+ours.Hostname(), front)
			return reply == "hello"
		}) {
			return fmt.Errorf("%s does not serve the page", front)
		}
	}
	return errors.Join(
		compareLoad("small replies, 200 connections", fronts, ours.Hostname(), "/", 200),
		compareLoad("small replies, 1 connection", fronts, ours.Hostname(), "/", 1),
		compareLoad("256 KiB replies, 200 connections", fronts, ours.Hostname(), "/large", 200),
		compareLoad("no keep-alive, 20 connections", fronts, ours.Hostname(), "/close", 20))
}

func compareLoad(what string, fronts [2]string, host, path string, connections int) error {
	const rounds = 3
	var rates [2][]float64
	failures := ""
	for range rounds {
		for i, front := range fronts {
			said, err := output("wrk", "-t1", "-d2s", "--timeout=10s", fmt.Sprint("-c", connections), "-H", "Host: "+host, "http://"+front+path)
			match := regexp.MustCompile(`Requests/sec:\s*(\S+)`).FindStringSubmatch(said)
			if match == nil {
				return errors.Join(err, fmt.Errorf("wrk said: %s", said))
			}
			rate, _ := strconv.ParseFloat(match[1], 64)
			rates[i] = append(rates[i], rate)
			if i == 0 {
				failures = cmp.Or(failures, regexp.MustCompile(`Socket errors.*|Non-2xx.*`).FindString(said))
			}
		}
	}
	slices.Sort(rates[0])
	slices.Sort(rates[1])
	ours, peer := rates[0][rounds/2], rates[1][rounds/2]
	report(what+" / Caddy", fmt.Sprintf("%.2fx (%.0f / %.0f a second)", ours/peer, ours, peer), "at least 1x", ours >= peer)
	report("  errors", cmp.Or(failures, "none"), "none", failures == "")
	return nil
}
