package dim

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/dim/controller"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/front/command"
	"paddock/internal/sys/refusal"
)

func (a *app) repoCommands() *cobra.Command {
	var forWorkspace bool
	var patterns patternsFlag
	url := a.Command("url PROJECT ALIAS", "Print a repository's URL", func(args []string) error {
		repo, err := a.repository(args[0], args[1])
		if err != nil {
			return err
		}
		if forWorkspace {
			repo.HostURL = repo.WorkspaceURL
		}
		_, err = fmt.Fprintln(a.Out, repo.HostURL)
		return err
	})
	url.Flags().BoolVar(&forWorkspace, "workspace", false, "as a workspace reaches it")
	protect := a.record("protect PROJECT ALIAS", "Start or change a repository's protection", func(args []string) error {
		if _, err := controller.RepoProtect.Do(a.Ctx, controller.Protection{Repo: repoID(args), Patterns: patterns}); err != nil {
			return err
		}
		return a.showRepository(args)
	})
	protect.Flags().Var(&patterns, "protect", "replace the protected branches with these globs")
	remove := a.Command("delete PROJECT ALIAS", "Delete a repository and its reviews", func(args []string) error {
		if err := a.confirm(a.yes, "delete "+args[0]+"/"+args[1]+" for good"); err != nil {
			return err
		}
		_, err := controller.RepoDelete.Do(a.Ctx, repoID(args))
		return err
	})
	return command.Group("repo", "Manage a project's repositories and sync them with their origins",
		a.repoAddCommand(),
		a.manifestCommand("plan PROJECT", "Show what applying the manifest would change", func(string, []project.Step) error { return nil }),
		a.yesFlag(a.manifestCommand("apply PROJECT", "Add and update repositories as the manifest says; deletes nothing", a.applyAgreed)),
		a.repoFetchCommand(), a.repoPushCommand(), url, protect, a.yesFlag(remove),
		a.record("list PROJECT", "List a project's repositories", a.listRepositories),
		a.record("show PROJECT ALIAS", "Show a repository", a.showRepository))
}

func repoID(args []string) forge.Repo { return forge.Repo{Project: args[0], Alias: args[1]} }

func (a *app) repository(name, alias string) (project.Repository, error) {
	p, err := a.project(name)
	if err != nil {
		return project.Repository{}, err
	}
	return p.Repository(alias)
}

func (a *app) listRepositories(args []string) error {
	p, err := a.project(args[0])
	if err != nil {
		return err
	}
	return command.List(a.Frame, p.Repositories, []string{"alias", "phase", "hostUrl", "workspaceUrl"}, func(r project.Repository) []string {
		return []string{r.Alias, string(r.Phase), r.HostURL, r.WorkspaceURL}
	})
}

func (a *app) showRepository(args []string) error {
	r, err := a.repository(args[0], args[1])
	if err != nil {
		return err
	}
	return printRecord(a, r, "alias", r.Alias, "phase", string(r.Phase), "error", r.Error, "hostUrl", r.HostURL, "workspaceUrl", r.WorkspaceURL,
		"origin", r.Origin().URL, "refPrefix", r.Origin().Mapping.Prefix, "defaultRef", r.DefaultRef,
		"protectedPatterns", project.DescribeProtect(r.Protect()), "protectionPhase", r.ProtectionPhase,
		"createdAt", r.CreatedAt.Format(time.RFC3339), "updatedAt", r.UpdatedAt.Format(time.RFC3339))
}

// A patternsFlag is nil without --protect, and empty after an empty one.
type patternsFlag []string

func (f *patternsFlag) String() string { return strings.Join(*f, ",") }
func (f *patternsFlag) Type() string   { return "a,b" }

func (f *patternsFlag) Set(value string) error {
	*f = append([]string{}, *f...)
	for pattern := range strings.SplitSeq(value, ",") {
		if pattern = strings.TrimSpace(pattern); pattern != "" {
			*f = append(*f, pattern)
		}
	}
	return nil
}

// specOptions are the flags that `project create` and `repo add` share.
type specOptions struct {
	ref                 string
	protect             patternsFlag
	mirror, apply, skip bool
}

func (o *specOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.ref, "ref", "", "the root's `branch` (default: the origin's HEAD)")
	cmd.Flags().Var(&o.protect, "protect", "globs of the branches that move only by review")
	cmd.Flags().BoolVar(&o.mirror, "mirror", false, "import all refs, not only branches and tags")
	cmd.Flags().BoolVar(&o.apply, "apply-repos", false, "add the other repositories in the root's manifest")
	cmd.Flags().BoolVar(&o.skip, "no-apply-repos", false, "do not add them")
}

func (o specOptions) spec(alias, url string, root bool) (spec project.Spec, err error) {
	spec = project.Spec{Alias: alias, Root: root, Protect: o.protect, AllRefs: o.mirror}
	switch {
	case o.apply && o.skip:
		return spec, refusal.New("give --apply-repos or --no-apply-repos, not both")
	case !root && (o.apply || o.skip):
		return spec, refusal.New("--apply-repos and --no-apply-repos need --root")
	case o.ref != "":
		if spec.Ref, err = project.BranchRef(o.ref); err != nil {
			return spec, err
		}
	}
	if err := project.CheckURL(url); err != nil {
		return spec, err
	}
	spec.URL, err = project.AbsoluteURL(url, ".")
	return spec, err
}

func (a *app) repoAddCommand() *cobra.Command {
	var o specOptions
	var root bool
	cmd := a.record("add PROJECT ALIAS [URL]", "Import a repository, or add an empty one", func(args []string) error {
		spec, err := o.spec(args[1], strings.Join(args[2:], ""), root)
		if err != nil {
			return err
		}
		p, err := a.project(args[0])
		if err != nil {
			return err
		}
		// Flags that are left out change nothing about a repository that exists.
		if existing, err := p.Repository(spec.Alias); err == nil {
			spec.Root, spec.Mapping = root || p.RootAlias == spec.Alias, existing.Origin().Mapping
			if o.protect == nil {
				spec.Protect = existing.Protect()
			}
			if spec.Root && spec.Ref == "" {
				spec.Ref = p.RootRef
			}
		}
		transfer, err := a.transfer()
		if err != nil {
			return err
		}
		defer transfer.Close()
		if err = a.addRepository(transfer, p.Name, spec); err == nil && root {
			err = a.offerRootManifest(transfer, p.Name, o)
		}
		if err != nil {
			return err
		}
		return a.showRepository(args)
	})
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&root, "root", false, "make it the project's root")
	return cmd
}
