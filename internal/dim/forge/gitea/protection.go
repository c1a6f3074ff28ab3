package gitea

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/gobwas/glob"

	"paddock/internal/dim/forge"
	"paddock/internal/sys/refusal"
)

// A rule is a branch protection on Gitea.
type rule struct {
	Pattern string `json:"rule_name"`
	switches
	Pushers    []string `json:"push_whitelist_usernames"`
	PushTeams  []string `json:"push_whitelist_teams"`
	Mergers    []string `json:"merge_whitelist_usernames"`
	MergeTeams []string `json:"merge_whitelist_teams"`
}

type switches struct {
	Push             bool   `json:"enable_push"`
	PushList         bool   `json:"enable_push_whitelist"`
	DeployKeys       bool   `json:"push_whitelist_deploy_keys"`
	Force            bool   `json:"enable_force_push"`
	MergeList        bool   `json:"enable_merge_whitelist"`
	BindsAdmins      bool   `json:"block_admin_merge_override"`
	UnprotectedFiles string `json:"unprotected_file_patterns"`
}

// onlyDim lets no account but dim's push or merge, and none force or delete.
func (t *twin) onlyDim(pattern string) rule {
	dim := []string{t.api.Account}
	return rule{Pattern: pattern, switches: switches{Push: true, PushList: true, MergeList: true, BindsAdmins: true}, Pushers: dim, Mergers: dim}
}

func (r rule) equal(other rule) bool {
	return r.Pattern == other.Pattern && r.switches == other.switches && slices.Equal(r.Pushers, other.Pushers) && slices.Equal(r.Mergers, other.Mergers) &&
		slices.Equal(r.PushTeams, other.PushTeams) && slices.Equal(r.MergeTeams, other.MergeTeams)
}

// Protect implements forge.Host. It guards every branch that a workspace may
// not write.
func (h *Host) Protect(ctx context.Context, repo forge.Repo, rules forge.Rules) error {
	patterns := append([]string{forge.Short(forge.Upstream) + "**"}, rules.Protected...)
	if !rules.OpenDefault && rules.Default != "" {
		patterns = append(patterns, glob.QuoteMeta(forge.Short(rules.Default)))
	}
	slices.Sort(patterns)
	return h.with(ctx, repo, func(t *twin) error {
		patterns = slices.Compact(patterns)
		if err := t.guard(ctx, patterns); err != nil {
			return err
		}
		t.Guarded = patterns
		return t.save()
	})
}

// guard makes Gitea's rules exactly those for patterns, and reads them back.
// Any other rule goes, as Gitea applies only the first that matches a branch.
func (t *twin) guard(ctx context.Context, patterns []string) error {
	path := repoPath(t.repo) + "/branch_protections"
	for repaired := false; ; repaired = true {
		found, err := get[[]rule](ctx, t.api, path)
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return slices.ContainsFunc(found, t.onlyDim(pattern).equal) })
		wrong := slices.DeleteFunc(found, func(r rule) bool { return slices.Contains(patterns, r.Pattern) && r.equal(t.onlyDim(r.Pattern)) })
		switch {
		case len(missing)+len(wrong) == 0:
			return nil
		case repaired:
			return refusal.New("the branch protection of %s did not read back from Gitea as it was set (missing %q, unwanted %+v): dim needs Gitea 1.23 or later", t.name(), missing, wrong)
		}
		for _, r := range wrong {
			if err := remove(ctx, t.api, path+"/"+url.PathEscape(r.Pattern)); err != nil {
				return err
			}
		}
		for _, pattern := range missing {
			if err := send(ctx, t.api, http.MethodPost, path, t.onlyDim(pattern)); err != nil {
				return err
			}
		}
	}
}

// unguarded runs push without the rules that would stop updates from forcing or
// deleting a branch, which Gitea allows to nobody. What others slip through
// meanwhile is put back like any other push that the Gate refuses.
func (t *twin) unguarded(ctx context.Context, updates []forge.Update, push func() error) error {
	kept := slices.DeleteFunc(slices.Clone(t.Guarded), func(pattern string) bool {
		return slices.ContainsFunc(updates, func(u forge.Update) bool {
			branch := forge.Short(u.Ref)
			return (u.Forced || u.New == "") && branch != u.Ref && forge.Rules{Protected: []string{pattern}}.Protects(branch)
		})
	})
	if len(kept) == len(t.Guarded) {
		return push()
	}
	err := t.guard(ctx, kept)
	if err == nil {
		err = push()
	}
	return errors.Join(err, t.guard(context.WithoutCancel(ctx), t.Guarded))
}
