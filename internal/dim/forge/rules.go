package forge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"paddock/internal/git"
	"paddock/internal/sys/refusal"
)

// Rules are what decides a push to one repository.
type Rules struct {
	Protected   []string // branch globs
	Default     string   // the default branch, in full
	OpenDefault bool     // workspaces may push to it
	// Importing lets the host create protected branches, but not move them.
	Importing bool
	// Seeding lets the host fill an empty repository before protection starts.
	Seeding bool
	Owners  map[string]string // branch, in full, to the ID of the workspace that made it
}

// CheckPattern vets a branch glob, in which * stays within one part of a name
// and ** does not.
func CheckPattern(pattern string) error {
	if strings.HasPrefix(pattern, "refs/") {
		return refusal.New("protect %q: name branches without refs/heads/", pattern)
	}
	plain := strings.NewReplacer("*", "x", "?", "x", "[", "x").Replace(pattern)
	if _, err := glob.Compile(pattern, '/'); err != nil || !git.ValidRef(plain) {
		return refusal.New("protect %q: not a branch name or glob, such as main or rel/*", pattern)
	}
	return nil
}

// Protects reports whether a branch, given by its short name, is protected.
func (r Rules) Protects(branch string) bool {
	return slices.ContainsFunc(r.Protected, func(pattern string) bool {
		compiled, err := glob.Compile(pattern, '/')
		return err != nil || compiled.Match(branch)
	})
}

// Check returns a refusal unless every update is allowed.
func (r Rules) Check(push Push) error {
	var reasons []string
	into := ""
	for _, update := range push.Updates {
		reason := r.whyRefused(push.Actor, update)
		if reason == "" {
			continue
		}
		reasons = append(reasons, Short(update.Ref)+": "+reason)
		if update.Ref != r.Default && strings.HasPrefix(update.Ref, Heads) && r.Protects(Short(update.Ref)) {
			into = " -o review.into=" + Short(update.Ref)
		}
	}
	if reasons == nil {
		return nil
	}
	return refusal.Wrap(&Refused{Reasons: reasons, into: into})
}

// Refused is why the rules turned a push down.
type Refused struct {
	Reasons []string
	into    string
}

func (r *Refused) Error() string {
	return fmt.Sprintf("%s\nTo ask for review, push to a branch of your own:\n  git push -o review%s origin HEAD:refs/heads/MY-BRANCH",
		strings.Join(r.Reasons, "\n"), r.into)
}

// whyRefused returns the empty string for an update that is allowed.
func (r Rules) whyRefused(actor Actor, u Update) string {
	branch, isBranch := strings.CutPrefix(u.Ref, Heads)
	creates := u.Old == "" && u.New != ""
	switch {
	case !strings.HasPrefix(u.Ref, "refs/") || !git.ValidRef(u.Ref):
		return "not a valid ref name"
	case strings.HasPrefix(u.Ref+"/", Private):
		return "dim keeps these refs for itself"
	case isBranch && r.Protects(branch):
		if actor.IsHost() && (r.Seeding || r.Importing && creates) {
			return ""
		}
		return "a protected branch moves only by the merge of an approved review"
	case actor.IsHost():
		return ""
	case isBranch:
		return r.whyBranchRefused(actor, u, creates)
	}
	tag, isTag := strings.CutPrefix(u.Ref, Tags)
	switch {
	case !isTag:
		return "a workspace may push only branches and tags"
	case !creates:
		return "a workspace cannot move or delete a tag"
	case r.Protects(tag) || Heads+tag == r.Default || strings.HasPrefix(Heads+tag, Upstream) || isAmbiguous(tag):
		// Git prefers a tag to a branch of the same name.
		return "this tag would be mistaken for a branch that workspaces cannot write"
	}
	return ""
}

func (r Rules) whyBranchRefused(actor Actor, u Update, creates bool) string {
	switch {
	case u.Ref == r.Default && !r.OpenDefault:
		return "a workspace cannot push to the default branch"
	case strings.HasPrefix(u.Ref+"/", Upstream):
		return "only `dim repo fetch` writes upstream/*"
	case creates && (strings.HasPrefix(u.Ref, r.Default+"/") || strings.HasPrefix(r.Default, u.Ref+"/")):
		return "this name would block the default branch"
	case creates && isAmbiguous(Short(u.Ref)):
		return "this name would be mistaken for another ref"
	case (u.New == "" || u.Forced) && r.Owners[u.Ref] != actor.ID:
		return "a workspace may force or delete only the branches that it made"
	}
	return ""
}

// isAmbiguous reports whether Git also reads a short name as another ref.
func isAmbiguous(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return name == "HEAD" || slices.Contains([]string{"refs", "heads", "tags", "remotes", "origin"}, first)
}
