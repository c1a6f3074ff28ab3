package pull

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path"
	"regexp"
	"strings"
)

// A site is a repository's page on a forge.
type site struct{ url.URL }

// siteOf reads a remote's address. It gives false for one that is a folder.
func siteOf(address string) (site, bool) {
	if host, rest, isShort := strings.Cut(address, ":"); isShort && !strings.HasPrefix(rest, "//") && !strings.Contains(host, "/") {
		address = "ssh://" + host + "/" + strings.TrimPrefix(rest, "/")
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Hostname() == "" {
		return site{}, false
	}
	// The address may hold a login, which is left behind.
	page := url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: strings.TrimSuffix(strings.TrimSuffix(parsed.Path, "/"), ".git")}
	if page.Scheme != "http" && page.Scheme != "https" {
		page.Scheme, page.Host = "https", parsed.Hostname()
	}
	return site{page}, true
}

func (s site) is(forge string) bool { return strings.Contains(s.Hostname(), forge) }

// head names the branch as GitHub and Gitea want it, with its owner if it lies in a fork.
func (r Request) head() string {
	if fork, hasSite := siteOf(r.addressOf(r.Remote)); hasSite && r.Remote != r.Upstream {
		return path.Base(path.Dir(fork.Path)) + ":" + r.Branch
	}
	return r.Branch
}

// Link returns the page on which a person can open the request. It is empty for a remote that has none.
func (r Request) Link() string {
	upstream, hasSite := siteOf(r.addressOf(r.Upstream))
	if !hasSite {
		return ""
	}
	if own, hasSite := siteOf(r.addressOf(r.Remote)); hasSite && own.is("gitlab") {
		own.Path += "/-/merge_requests/new"
		own.RawQuery = url.Values{"merge_request[source_branch]": {r.Branch}, "merge_request[target_branch]": {r.Base}}.Encode()
		return own.String()
	}
	upstream.Path += "/compare/" + r.Base + "..." + r.head()
	if upstream.is("github") {
		upstream.RawQuery = "expand=1"
	}
	return upstream.String()
}

// clients lists the commands that may open the request, the likeliest first.
func (r Request) clients(title, body string) [][]string {
	upstream, hasSite := siteOf(r.addressOf(r.Upstream))
	gh := []string{"gh", "pr", "create", "--base=" + r.Base, "--head=" + r.head(), "--title=" + title, "--body=" + body}
	glab := []string{"glab", "mr", "create", "--yes", "--target-branch=" + r.Base, "--source-branch=" + r.Branch, "--title=" + title, "--description=" + body}
	tea := []string{"tea", "pulls", "create", "--remote=" + r.Upstream, "--base=" + r.Base, "--head=" + r.head(), "--title=" + title, "--description=" + body}
	if hasSite {
		gh, glab = append(gh, "--repo="+upstream.String()), append(glab, "--repo="+upstream.String())
	}
	if own, hasSite := siteOf(r.addressOf(r.Remote)); hasSite {
		glab = append(glab, "--head="+own.String())
	}
	switch {
	case upstream.is("github"):
		return [][]string{gh}
	case upstream.is("gitlab"):
		return [][]string{glab}
	}
	return [][]string{tea, gh, glab}
}

// ErrNoClient says that none of gh, glab and tea that fits the remote is installed.
var ErrNoClient = errors.New("no gh, glab or tea for this remote is installed")

// Open has the user's client open the request, and returns the address that this prints, if any.
func (r Request) Open(ctx context.Context, title, body string) (address string, err error) {
	var failures []error
	for _, argv := range r.clients(title, body) {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		if cmd.Err != nil {
			continue
		}
		var stdout, stderr bytes.Buffer
		cmd.Dir, cmd.Stdout, cmd.Stderr = r.Repo.Tree, &stdout, &stderr
		if err := cmd.Run(); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w: %s", argv[0], err, bytes.TrimSpace(stderr.Bytes())))
			continue
		}
		// It may print the description first.
		for _, found := range regexp.MustCompile(`https?://[!-~]+`).FindAllString(stdout.String(), -1) {
			address = found
		}
		return address, nil
	}
	if len(failures) == 0 {
		return "", ErrNoClient
	}
	return "", errors.Join(failures...)
}
