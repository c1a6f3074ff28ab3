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
func (r *replica) onlyDim(pattern string) rule {
	dim := []string{r.api.Account}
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
	return h.with(ctx, repo, func(r *replica) error {
		patterns = slices.Compact(patterns)
		if err := r.setProtection(ctx, patterns); err != nil {
			return err
		}
		r.Protected = patterns
		return r.save()
	})
}

// setProtection makes Gitea's rules exactly those for patterns, and reads them back.
// Any other rule goes, as Gitea applies only the first that matches a branch.
func (r *replica) setProtection(ctx context.Context, patterns []string) error {
	path := repoPath(r.repo) + "/branch_protections"
	for repaired := false; ; repaired = true {
		found, err := get[[]rule](ctx, r.api, path)
		if err != nil {
			return err
		}
		missing := slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return slices.ContainsFunc(found, r.onlyDim(pattern).equal) })
		wrong := slices.DeleteFunc(found, func(other rule) bool {
			return slices.Contains(patterns, other.Pattern) && other.equal(r.onlyDim(other.Pattern))
		})
		switch {
		case len(missing)+len(wrong) == 0:
			return nil
		case repaired:
			return refusal.New("the branch protection of %s did not read back from Gitea as it was set (missing %q, unwanted %+v): dim needs Gitea 1.23 or later", r.name(), missing, wrong)
		}
		for _, unwanted := range wrong {
			if err := remove(ctx, r.api, path+"/"+url.PathEscape(unwanted.Pattern)); err != nil {
				return err
			}
		}
		for _, pattern := range missing {
			if err := send(ctx, r.api, http.MethodPost, path, r.onlyDim(pattern)); err != nil {
				return err
			}
		}
	}
}

// withoutProtection runs push without the rules that would stop updates from forcing or
// deleting a branch, which Gitea allows to nobody. What others slip through
// meanwhile is reverted like any other push that the Gate refuses.
func (r *replica) withoutProtection(ctx context.Context, updates []forge.Update, push func() error) error {
	kept := slices.DeleteFunc(slices.Clone(r.Protected), func(pattern string) bool {
		return slices.ContainsFunc(updates, func(u forge.Update) bool {
			branch := forge.Short(u.Ref)
			return (u.Forced || u.New == "") && branch != u.Ref && forge.Rules{Protected: []string{pattern}}.Protects(branch)
		})
	})
	if len(kept) == len(r.Protected) {
		return push()
	}
	err := r.setProtection(ctx, kept)
	if err == nil {
		err = push()
	}
	restoreErr := r.setProtection(context.WithoutCancel(ctx), r.Protected)
	return errors.Join(err, restoreErr)
}
