package interpreter

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nektos/act/pkg/workflowpattern"
	"github.com/rhysd/actionlint"
	"gopkg.in/yaml.v3"

	"paddock/internal/dim/ci/workflow"
	"paddock/internal/dim/forge"
	"paddock/internal/git"
)

// filters are an event's lists of patterns, by key: branches, paths-ignore...
type filters map[string][]*workflowpattern.WorkflowPattern

func (f *file) readTriggers() error {
	on := child(f.root, "on")
	if len(items(on)) == 0 {
		return f.errorAt(f.root, "the workflow does not say when it runs: add on: [push, pull_request]")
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
			return f.errorAt(event, "unknown event %q: runs start on push and pull_request", event.Value)
		}
		if event.Value != workflow.Push && event.Value != workflow.PullRequest {
			continue
		}
		set := filters{}
		for key, value := range pairs(child(on, event.Value)) {
			if !slices.Contains([]string{"branches", "tags", "paths", "types"}, strings.TrimSuffix(key.Value, "-ignore")) {
				return f.errorAt(key, "unknown filter %q: use branches, tags or paths, or their -ignore forms", key.Value)
			}
			for _, item := range items(value) {
				if item.Value == "" {
					return f.errorAt(item, "a pattern is a text that is not empty")
				}
				pattern, err := workflowpattern.CompilePattern(item.Value)
				if err != nil {
					return f.errorAt(item, "%v", err)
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

// eventsFor says as which events a workflow runs, if its paths let it. A review
// is gated by the target's push workflows too, as many projects have no others.
func (in *interpreter) eventsFor(f *file) []string {
	var events []string
	ofReview := in.Event == workflow.PullRequest
	pull, push := f.triggers[workflow.PullRequest], f.triggers[workflow.Push]
	if pull != nil && ofReview && pull.admits("branches", in.Into) && pull.admits("types", "opened", "synchronize", "reopened") {
		events = append(events, workflow.PullRequest)
	}
	// A branch must not slip past the gate by taking a name that is ignored.
	if push != nil && (push.admitsRef(in.Ref) || ofReview && push["branches"] == nil && push.admitsRef(forge.Heads+in.Into)) {
		events = append(events, workflow.Push)
	}
	return events
}

// passingPaths keeps the events whose filter on paths the changes pass.
func (in *interpreter) passingPaths(ctx context.Context, f *file, events []string) ([]string, error) {
	var passing []string
	for _, event := range events {
		touched, err := in.touches(ctx, f.triggers[event])
		if err != nil {
			return nil, err
		}
		if touched {
			passing = append(passing, event)
		}
	}
	return passing, nil
}

// touches reports whether the changes pass an event's filter on paths.
func (in *interpreter) touches(ctx context.Context, set filters) (bool, error) {
	if !set.has("paths") || strings.HasPrefix(in.Ref, forge.Tags) {
		return true, nil
	}
	since := in.Before + ".."
	switch {
	case in.Event == workflow.PullRequest:
		since = in.Target + "..."
	case in.Before == "":
		since = forge.Heads + in.DefaultBranch + "..."
	}
	changed, err := in.source.Run(ctx, "diff", "--name-only", "--no-renames", "-z", since+in.Checkout, "--")
	// With nothing to compare against, every path counts as changed.
	if git.ExitedWith(err, 128) || err == nil && changed == "" && in.Before == "" {
		return true, nil
	}
	// A pattern's . does not match a newline, which must not hide a file.
	return set.admits("paths", strings.FieldsFunc(strings.ReplaceAll(changed, "\n", " "), func(r rune) bool { return r == 0 })...), err
}

type (
	payload struct {
		Ref         string       `json:"ref,omitempty"`
		Before      string       `json:"before,omitempty"`
		After       string       `json:"after,omitempty"`
		HeadCommit  *commit      `json:"head_commit,omitempty"`
		Action      string       `json:"action,omitempty"`
		Number      int          `json:"number,omitempty"`
		PullRequest *pullRequest `json:"pull_request,omitempty"`
		Repository  repository   `json:"repository"`
	}
	commit struct {
		ID        string `json:"id"`
		Message   string `json:"message"`
		Timestamp string `json:"timestamp"`
		Author    person `json:"author"`
	}
	person struct {
		Name  string `json:"name"`
		Email string `json:"email"`
	}
	pullRequest struct {
		Number int       `json:"number"`
		Title  string    `json:"title"`
		Draft  bool      `json:"draft"`
		Head   branchTip `json:"head"`
		Base   branchTip `json:"base"`
	}
	branchTip struct {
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

func (in *interpreter) readHead(ctx context.Context) error {
	text, err := in.source.Run(ctx, "log", "-1", "--format=%cI%x00%an%x00%ae%x00%B", in.Commit, "--")
	if fields := strings.SplitN(text, "\x00", 4); len(fields) == 4 {
		in.head = &commit{in.Commit, strings.TrimSpace(fields[3]), fields[0], person{fields[1], fields[2]}}
	}
	return err
}

// payload is github.event.
func (in *interpreter) payload(event string) payload {
	repo := repository{in.Alias, forge.Namespace(in.Project) + "/" + in.Alias, in.DefaultBranch}
	if event == workflow.Push {
		return payload{Ref: in.Ref, Before: cmp.Or(in.Before, in.Target, strings.Repeat("0", len(in.Commit))), After: in.Checkout, HeadCommit: in.head, Repository: repo}
	}
	return payload{Action: "synchronize", Number: in.Review, Repository: repo, PullRequest: &pullRequest{
		Number: in.Review, Title: in.Title, Head: branchTip{forge.Short(in.Ref), in.Commit, repo}, Base: branchTip{in.Into, in.Target, repo},
	}}
}
