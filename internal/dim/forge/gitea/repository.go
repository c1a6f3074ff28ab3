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

// settings are the ones that dim enforces, so that Gitea neither merges nor runs workflows by itself.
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

func marker(key string) string { return "Managed by dim (" + key + ")" }

func hasMarker(description, key string) bool { return strings.Contains(description, marker(key)) }

// HasOrganisation reports whether Gitea has an organisation for a project, and refuses
// one that is not this installation's.
func (h *Host) HasOrganisation(ctx context.Context, project string) (bool, error) {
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
	case err == nil && !hasMarker(org.Description, h.options.Owner):
		return org, refusal.New("the organisation %s on Gitea is not this dim's, as its description lacks %q: rename or delete it there", name, marker(h.options.Owner))
	}
	return org, err
}

func (r *replica) reconcileOrganisation(ctx context.Context) error {
	const private = "private"
	project := r.repo.Project
	org, err := r.host.organisation(ctx, r.api, project)
	switch {
	case err != nil:
		return err
	case org.Name == "":
		if org, err = call[organisation](ctx, r.api, http.MethodPost, "/orgs", organisation{forge.Namespace(project), marker(r.host.options.Owner), private}); err != nil {
			return fmt.Errorf("create the organisation %s: %w", forge.Namespace(project), err)
		}
		err = r.createTeam(ctx)
	case org.Visibility != private:
		org, err = call[organisation](ctx, r.api, http.MethodPatch, orgPath(project), organisation{Description: org.Description, Visibility: private})
	}
	if err == nil && org.Visibility != private {
		return refusal.New("the organisation %s does not stay private on Gitea", org.Name)
	}
	return err
}

// createTeam makes a team for people, who can write but cannot change protection.
func (r *replica) createTeam(ctx context.Context) error {
	type team struct {
		Name       string            `json:"name"`
		Permission string            `json:"permission"`
		All        bool              `json:"includes_all_repositories"`
		Units      map[string]string `json:"units_map"`
	}
	const write = "write"
	return send(ctx, r.api, http.MethodPost, orgPath(r.repo.Project)+"/teams",
		team{"developers", write, true, map[string]string{"repo.code": write, "repo.pulls": write, "repo.issues": write}})
}

// reconcile creates or repairs the replica, so that it is private, protected and filled.
func (r *replica) reconcile(ctx context.Context) error {
	if err := r.reconcileOrganisation(ctx); err != nil {
		return err
	}
	found, err := get[repository](ctx, r.api, repoPath(r.repo))
	if IsMissing(err) || answered(err, http.StatusMovedPermanently) {
		found, err = r.create(ctx)
	}
	if err != nil {
		return err
	}
	if !hasMarker(found.Description, r.Key) {
		return refusal.New("the repository %s on Gitea is not this dim's, or its description has lost %q: rename or delete it there", r.name(), marker(r.Key))
	}
	if _, err := os.Stat(r.keyFile()); err != nil {
		return refusal.New("the repository %s on Gitea is left from one that was deleted here: rename or delete it there", r.name())
	}
	if wanted := (settings{Private: true, PullRequests: true, ManualMerge: true}); found.settings != wanted {
		if found, err = call[repository](ctx, r.api, http.MethodPatch, repoPath(r.repo), wanted); err != nil {
			return err
		}
		if found.settings != wanted {
			return refusal.New("%s does not keep its settings on Gitea: it has %+v, and needs %+v", r.name(), found.settings, wanted)
		}
	}
	if err := r.setProtection(ctx, r.Protected); err != nil {
		return err
	}
	if r.Epoch != r.host.options.Epoch {
		if err := r.copyRefs(ctx); err != nil {
			return err
		}
	}
	return r.copyDefault(ctx, found)
}

// keyFile is a file inside the local repository that names its replica. If that
// repository is deleted and made again while another Git host is in use, the file
// is gone, and the old replica is not mistaken for the new repository's.
func (r *replica) keyFile() string { return filepath.Join(r.host.Local(r.repo).Dir, "twins", r.Key) }

func (r *replica) create(ctx context.Context) (repository, error) {
	r.Key, r.Epoch, r.Sent = rand.Text()[:12], "", nil
	clear(r.uploaded)
	if err := state.WriteFile(r.keyFile(), nil); err != nil {
		return repository{}, err
	}
	if err := r.save(); err != nil {
		return repository{}, err
	}
	made, err := call[repository](ctx, r.api, http.MethodPost, orgPath(r.repo.Project)+"/repos",
		repository{settings{Private: true}, r.repo.Alias, marker(r.Key), "main", false})
	if err != nil {
		err = fmt.Errorf("create the repository %s: %w", r.name(), err)
	}
	return made, err
}

// copyDefault gives Gitea the local default branch, once that exists.
func (r *replica) copyDefault(ctx context.Context, shown repository) error {
	head, err := r.host.Local(r.repo).Run(ctx, "for-each-ref", "--format=%(if)%(HEAD)%(then)%(refname)%(end)", forge.Heads)
	branch := forge.Short(strings.TrimSpace(head))
	if err != nil || branch == "" {
		return err
	}
	// Gitea notices a first push a little later. Until then it opens no pull
	// request, and may yet choose a default of its own.
	for began := time.Now(); shown.Empty && err == nil && time.Since(began) < readTimeout; time.Sleep(100 * time.Millisecond) {
		shown, err = get[repository](ctx, r.api, repoPath(r.repo))
	}
	if err != nil || branch == shown.DefaultBranch {
		return err
	}
	return send(ctx, r.api, http.MethodPatch, repoPath(r.repo), map[string]string{"default_branch": branch})
}

// discard deletes the replica, unless something else has taken its name.
func (r *replica) discard(ctx context.Context) error {
	found, err := get[repository](ctx, r.api, repoPath(r.repo))
	switch {
	case err == nil && hasMarker(found.Description, r.Key):
		err = remove(ctx, r.api, repoPath(r.repo))
	case IsMissing(err) || answered(err, http.StatusMovedPermanently):
		err = nil
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(r.host.Dir(r.repo))
}

// DeleteReplicas deletes a project's replicas from Gitea, and its organisation unless
// people keep other repositories there. The local repositories stay.
func (h *Host) DeleteReplicas(ctx context.Context, project string) error {
	exists, err := h.HasOrganisation(ctx, project)
	_, fromGitea := errors.AsType[*Error](err)
	if refusal.Is(err) && !fromGitea || err == nil && !exists { // nothing there is ours
		return os.RemoveAll(filepath.Join(h.options.Dir, project))
	}
	if err != nil {
		return err
	}
	api := h.options.Login
	repos, err := list[repository](ctx, api, orgPath(project)+"/repos", "")
	for _, found := range repos {
		discardErr := h.with(ctx, forge.Repo{Project: project, Alias: found.Name}, func(r *replica) error { return r.discard(ctx) })
		err = errors.Join(err, discardErr)
	}
	if err != nil {
		return err
	}
	others, err := list[repository](ctx, api, orgPath(project)+"/repos", "")
	if err == nil && len(others) == 0 {
		err = remove(ctx, api, orgPath(project))
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(h.options.Dir, project))
}
