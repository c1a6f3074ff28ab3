package gitea

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
)

const maxOrgName = 40

type organisation struct {
	Name        string `json:"username,omitempty"`
	Description string `json:"description"`
	Visibility  string `json:"visibility"`
}

// settings leave Gitea no way to merge, and no workflows to run, by itself.
type settings struct {
	Private      bool `json:"private"`
	Actions      bool `json:"has_actions"`
	PullRequests bool `json:"has_pull_requests"`
	ManualMerge  bool `json:"allow_manual_merge"`
	DetectMerge  bool `json:"autodetect_manual_merge"`
	MergeCommits bool `json:"allow_merge_commits"`
	Rebase       bool `json:"allow_rebase"`
	RebaseMerge  bool `json:"allow_rebase_explicit"`
	Squash       bool `json:"allow_squash_merge"`
	FastForward  bool `json:"allow_fast_forward_only_merge"`
}

type repository struct {
	settings
	Name          string `json:"name"`
	Description   string `json:"description"`
	DefaultBranch string `json:"default_branch"`
	Empty         bool   `json:"empty,omitempty"`
}

func mark(key string) string { return "Managed by dim (" + key + ")" }

func marked(description, key string) bool { return strings.Contains(description, mark(key)) }

// Holds reports whether Gitea has an organisation for a project, and refuses
// one that is not this installation's.
func (h *Host) Holds(ctx context.Context, project string) (bool, error) {
	api, err := h.Login(ctx)
	if err != nil {
		return false, err
	}
	org, err := h.organisation(ctx, api, project)
	return org.Name != "", err
}

func (h *Host) organisation(ctx context.Context, api Login, project string) (organisation, error) {
	name := forge.Namespace(project)
	if len(name) > maxOrgName {
		return organisation{}, refusal.New("project %s cannot be on Gitea, whose organisations have names of up to %d characters", project, maxOrgName)
	}
	org, err := get[organisation](ctx, api, orgPath(project))
	switch {
	case IsMissing(err):
		return org, nil
	case err == nil && !marked(org.Description, h.options.Owner):
		return org, refusal.New("the organisation %s on Gitea is not this dim's, as its description lacks %q: rename or delete it there", name, mark(h.options.Owner))
	}
	return org, err
}

func (t *twin) establishOrganisation(ctx context.Context) error {
	const private = "private"
	project := t.repo.Project
	org, err := t.host.organisation(ctx, t.api, project)
	switch {
	case err != nil:
		return err
	case org.Name == "":
		if org, err = call[organisation](ctx, t.api, http.MethodPost, "/orgs", organisation{forge.Namespace(project), mark(t.host.options.Owner), private}); err != nil {
			return fmt.Errorf("create the organisation %s: %w", forge.Namespace(project), err)
		}
		err = t.createTeam(ctx)
	case org.Visibility != private:
		org, err = call[organisation](ctx, t.api, http.MethodPatch, orgPath(project), organisation{Description: org.Description, Visibility: private})
	}
	if err == nil && org.Visibility != private {
		return refusal.New("the organisation %s does not stay private on Gitea", org.Name)
	}
	return err
}

// createTeam makes a place for people that gives them no say over protection.
func (t *twin) createTeam(ctx context.Context) error {
	type team struct {
		Name       string            `json:"name"`
		Permission string            `json:"permission"`
		All        bool              `json:"includes_all_repositories"`
		Units      map[string]string `json:"units_map"`
	}
	const write = "write"
	return send(ctx, t.api, http.MethodPost, orgPath(t.repo.Project)+"/teams",
		team{"developers", write, true, map[string]string{"repo.code": write, "repo.pulls": write, "repo.issues": write}})
}

// establish leaves a private, protected and filled twin, from any start.
func (t *twin) establish(ctx context.Context) error {
	if err := t.establishOrganisation(ctx); err != nil {
		return err
	}
	found, err := get[repository](ctx, t.api, repoPath(t.repo))
	if IsMissing(err) || answered(err, http.StatusMovedPermanently) {
		found, err = t.create(ctx)
	}
	if err != nil {
		return err
	}
	if !marked(found.Description, t.Key) {
		return refusal.New("the repository %s on Gitea is not this dim's, or its description has lost %q: rename or delete it there", t.name(), mark(t.Key))
	}
	if _, err := os.Stat(t.tag()); err != nil {
		return refusal.New("the repository %s on Gitea is left from one that was deleted here: rename or delete it there", t.name())
	}
	if wanted := (settings{Private: true, PullRequests: true, ManualMerge: true}); found.settings != wanted {
		if found, err = call[repository](ctx, t.api, http.MethodPatch, repoPath(t.repo), wanted); err != nil {
			return err
		}
		if found.settings != wanted {
			return refusal.New("%s does not keep its settings on Gitea: it has %+v, and needs %+v", t.name(), found.settings, wanted)
		}
	}
	if err := t.guard(ctx, t.Guarded); err != nil {
		return err
	}
	if t.Term != t.host.options.Term {
		if err := t.fill(ctx); err != nil {
			return err
		}
	}
	return t.showDefault(ctx, found)
}

// tag is a file that goes with the front's repository, even if that is deleted
// while another Git host is in use.
func (t *twin) tag() string { return filepath.Join(t.host.Local(t.repo).Dir, "twins", t.Key) }

func (t *twin) create(ctx context.Context) (repository, error) {
	t.Key, t.Term, t.Sent = rand.Text()[:12], "", nil
	clear(t.uploaded)
	if err := state.WriteFile(t.tag(), nil); err != nil {
		return repository{}, err
	}
	if err := t.save(); err != nil {
		return repository{}, err
	}
	made, err := call[repository](ctx, t.api, http.MethodPost, orgPath(t.repo.Project)+"/repos",
		repository{settings{Private: true}, t.repo.Alias, mark(t.Key), "main", false})
	if err != nil {
		err = fmt.Errorf("create the repository %s: %w", t.name(), err)
	}
	return made, err
}

// showDefault gives Gitea the front's default branch, once that exists.
func (t *twin) showDefault(ctx context.Context, shown repository) error {
	head, err := t.host.Local(t.repo).Run(ctx, "for-each-ref", "--format=%(if)%(HEAD)%(then)%(refname)%(end)", forge.Heads)
	branch := forge.Short(strings.TrimSpace(head))
	if err != nil || branch == "" {
		return err
	}
	// Gitea notices a first push a little later. Until then it opens no pull
	// request, and may yet choose a default of its own.
	for began := time.Now(); shown.Empty && err == nil && time.Since(began) < readPatience; time.Sleep(100 * time.Millisecond) {
		shown, err = get[repository](ctx, t.api, repoPath(t.repo))
	}
	if err != nil || branch == shown.DefaultBranch {
		return err
	}
	return send(ctx, t.api, http.MethodPatch, repoPath(t.repo), map[string]string{"default_branch": branch})
}

// discard deletes the twin, unless something else has taken its name.
func (t *twin) discard(ctx context.Context) error {
	found, err := get[repository](ctx, t.api, repoPath(t.repo))
	switch {
	case err == nil && marked(found.Description, t.Key):
		err = remove(ctx, t.api, repoPath(t.repo))
	case IsMissing(err) || answered(err, http.StatusMovedPermanently):
		err = nil
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(t.host.Dir(t.repo))
}

// Withdraw deletes a project's twins from Gitea, and its organisation unless
// people keep other repositories there. The front is left as it is.
func (h *Host) Withdraw(ctx context.Context, project string) error {
	held, err := h.Holds(ctx, project)
	_, unanswered := errors.AsType[*Error](err)
	if refusal.Is(err) && !unanswered || err == nil && !held { // nothing there is ours
		return os.RemoveAll(filepath.Join(h.options.Dir, project))
	}
	if err != nil {
		return err
	}
	api := h.options.Login
	repos, err := list[repository](ctx, api, orgPath(project)+"/repos", "")
	for _, found := range repos {
		err = errors.Join(err, h.with(ctx, forge.Repo{Project: project, Alias: found.Name}, func(t *twin) error { return t.discard(ctx) }))
	}
	if err != nil {
		return err
	}
	if repos, err = list[repository](ctx, api, orgPath(project)+"/repos", ""); err == nil && len(repos) == 0 {
		err = remove(ctx, api, orgPath(project))
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(h.options.Dir, project))
}
