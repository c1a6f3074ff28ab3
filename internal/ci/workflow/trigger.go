package workflow

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nektos/act/pkg/workflowpattern"
	"github.com/rhysd/actionlint"
	"gopkg.in/yaml.v3"

	"paddock/internal/forge"
	"paddock/internal/git"
)

// filters are an event's lists of patterns, by key: branches, paths-ignore...
type filters map[string][]*workflowpattern.WorkflowPattern

func (f *file) readTriggers() error {
	on := child(f.root, "on")
	if len(items(on)) == 0 {
		return f.fault(f.root, "the workflow does not say when it runs: add on: [push, pull_request]")
	}
	f.triggers = map[string]filters{}
	events := items(on)
	if on.Kind == yaml.MappingNode {
		events = nil
		for event := range pairs(on) {
			events = append(events, event)
		}
	}
	for _, event := range events {
		if !knownEvent(event.Value) {
			return f.fault(event, "unknown event %q: runs start on push and pull_request", event.Value)
		}
		if event.Value != Push && event.Value != PullRequest {
			continue
		}
		set := filters{}
		for key, value := range pairs(child(on, event.Value)) {
			if !slices.Contains([]string{"branches", "tags", "paths", "types"}, strings.TrimSuffix(key.Value, "-ignore")) {
				return f.fault(key, "unknown filter %q: use branches, tags or paths, or their -ignore forms", key.Value)
			}
			for _, item := range items(value) {
				if item.Value == "" {
					return f.fault(item, "a pattern is a text that is not empty")
				}
				pattern, err := workflowpattern.CompilePattern(item.Value)
				if err != nil {
					return f.fault(item, "%v", err)
				}
				set[key.Value] = append(set[key.Value], pattern)
			}
		}
		f.triggers[event.Value] = set
	}
	return nil
}

func knownEvent(name string) bool {
	_, isWebhook := actionlint.AllWebhookTypes[name]
	return isWebhook || slices.Contains([]string{"schedule", "workflow_call", "workflow_dispatch", "repository_dispatch", "pull_request_comment"}, name)
}

func (s filters) has(key string) bool { return s[key] != nil || s[key+"-ignore"] != nil }

// admits reports whether any of the names passes a filter and its -ignore form.
func (s filters) admits(key string, names ...string) bool {
	matches := func(patterns []*workflowpattern.WorkflowPattern, name string) bool {
		return !workflowpattern.Skip(patterns, []string{name}, &workflowpattern.EmptyTraceWriter{})
	}
	ignored := s[key+"-ignore"]
	return slices.ContainsFunc(names, func(name string) bool {
		return matches(s[key], name) && (ignored == nil || !matches(ignored, name))
	})
}

func (s filters) admitsRef(ref string) bool {
	if tag, isTag := strings.CutPrefix(ref, forge.Tags); isTag {
		return (s.has("tags") || !s.has("branches")) && s.admits("tags", tag)
	}
	return (s.has("branches") || !s.has("tags")) && s.admits("branches", forge.Short(ref))
}

// eventFor says as which event a workflow runs, if at all. A review is gated
// by the target's push workflows too, as many projects have no others.
func (in *interpreter) eventFor(ctx context.Context, f *file) (string, error) {
	event := Push
	set, applies := f.triggers[Push]
	// A branch must not slip past the gate by taking a name that is ignored.
	applies = applies && (set.admitsRef(in.Ref) || in.Event == PullRequest && set["branches"] == nil && set.admitsRef(forge.Heads+in.Into))
	if pull, listed := f.triggers[PullRequest]; listed && in.Event == PullRequest &&
		pull.admits("branches", in.Into) && pull.admits("types", "opened", "synchronize", "reopened") {
		event, set, applies = PullRequest, pull, true
	}
	if !applies {
		return "", nil
	}
	if !set.has("paths") || strings.HasPrefix(in.Ref, forge.Tags) {
		return event, nil
	}
	since := in.Before + ".."
	switch {
	case in.Event == PullRequest:
		since = in.Target + "..."
	case in.Before == "":
		since = forge.Heads + in.DefaultBranch + "..."
	}
	changed, err := in.source.Run(ctx, "diff", "--name-only", "--no-renames", "-z", since+in.Commit, "--")
	// With nothing to compare against, every path counts as changed.
	if git.ExitedWith(err, 128) || err == nil && changed == "" && in.Before == "" {
		return event, nil
	}
	// A pattern's . does not match a newline, which must not hide a file.
	if !set.admits("paths", strings.FieldsFunc(strings.ReplaceAll(changed, "\n", " "), func(r rune) bool { return r == 0 })...) {
		event = ""
	}
	return event, err
}

type (
	payload struct {
		Ref         string       `json:"ref,omitempty"`
		Before      string       `json:"before,omitempty"`
		After       string       `json:"after,omitempty"`
		Action      string       `json:"action,omitempty"`
		Number      int          `json:"number,omitempty"`
		PullRequest *pullRequest `json:"pull_request,omitempty"`
		Repository  repository   `json:"repository"`
	}
	pullRequest struct {
		Number int    `json:"number"`
		Title  string `json:"title"`
		Draft  bool   `json:"draft"`
		Head   side   `json:"head"`
		Base   side   `json:"base"`
	}
	side struct {
		Ref  string     `json:"ref"`
		SHA  string     `json:"sha"`
		Repo repository `json:"repo"`
	}
	repository struct {
		Name          string `json:"name"`
		FullName      string `json:"full_name"`
		DefaultBranch string `json:"default_branch"`
	}
)

// payload is github.event.
func (o Order) payload(event string) payload {
	repo := repository{o.Alias, forge.Namespace(o.Project) + "/" + o.Alias, o.DefaultBranch}
	if event == Push {
		return payload{Ref: o.Ref, Before: cmp.Or(o.Before, o.Target, strings.Repeat("0", len(o.Commit))), After: o.Commit, Repository: repo}
	}
	return payload{Action: "synchronize", Number: o.Review, Repository: repo, PullRequest: &pullRequest{
		Number: o.Review, Title: o.Title, Head: side{forge.Short(o.Ref), o.Commit, repo}, Base: side{o.Into, o.Target, repo},
	}}
}
