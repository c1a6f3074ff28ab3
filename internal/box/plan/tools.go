package plan

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"paddock/internal/box/recipe"
	"paddock/internal/box/registries"
	"paddock/internal/box/tools"
	"paddock/internal/box/trust"
	"paddock/internal/driver"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/state"
)

// addTools asks for the programs of the host that a project names.
func (g *grants) addTools(named []recipe.Tool) {
	for _, tool := range named {
		g.add(toolGrant(tool))
	}
}

func toolGrant(tool recipe.Tool) string {
	if tool.Name == recipe.Toolchains {
		return "read the common toolchains on your PATH"
	}
	return "read your program " + tool.Name + ", with what it needs"
}

func dabsDir() string {
	dir, _ := state.DabsDir() // no command gets this far without one
	return dir
}

// toolSearch is the user's PATH without what the plan's project or a box has a hand in.
func (p *Plan) toolSearch() tools.Search {
	if p.search == nil {
		project, inRepository := gitrepo.Root(p.Recipe.Base)
		if !inRepository {
			project = p.Recipe.Base
		}
		search := tools.NewSearch(project, dabsDir(), trust.In(dabsDir()).Writers())
		p.search = &search
	}
	return *p.search
}

// canShowTools reports whether the target's boxes can run this machine's programs.
func (p *Plan) canShowTools() bool {
	_, isElsewhere := p.Target.(driver.Syncer)
	return !isElsewhere && runtime.GOOS == "linux"
}

// checkTools refuses a required tool that is missing, or that the target cannot show.
func (p *Plan) checkTools() error {
	i := slices.IndexFunc(p.Recipe.Tools, tools.IsRequired)
	switch {
	case i < 0:
		return nil
	case p.canShowTools():
		return p.wrapTool(p.toolSearch().Check(p.Recipe.Tools))
	}
	tool := p.Recipe.Tools[i]
	return p.WrapAt(tool.Position, fmt.Errorf("a box on the target %s cannot run this machine's %s: install it in the image, and write tools: [{name: %[2]s, optional: true}]",
		p.Target.Name(), tool.Name))
}

// wrapTool makes an error point at the tool's line, if it is about one.
func (p *Plan) wrapTool(err error) error {
	if about, isAboutTool := errors.AsType[*tools.ToolError](err); isAboutTool {
		return p.WrapAt(about.Tool.Position, err)
	}
	return p.Wrap(err)
}

// PackageHosts are the hosts that the word packages stands for in an allow-list.
func (p *Plan) PackageHosts() []string { return p.registries().Hosts }

func (p *Plan) registries() *registries.Set {
	if p.packages == nil {
		found := registries.Find(p.toolSearch(), dabsDir())
		p.packages = &found
	}
	return p.packages
}

// AddTools gives a spec the recipe's tools, and points package managers at the
// registries that the box may reach. The spec must have the recipe's own mounts.
func (p *Plan) AddTools(spec *driver.Spec, image driver.BootImage, note func(message string)) error {
	var view tools.View
	var err error
	if len(p.Recipe.Tools) > 0 && p.canShowTools() {
		view, err = p.showTools(spec, image)
		if err != nil {
			return p.wrapTool(err)
		}
	}
	if p.Recipe.Egress.AllowsPackages() || p.worksFromSeeds() {
		found := p.registries()
		mounts, err := found.WriteFiles(spec.Dir)
		if err != nil {
			return fmt.Errorf("write the settings of package managers: %w", err)
		}
		view.Mounts = append(view.Mounts, mounts...)
		view.Env = append(view.Env, found.Env...)
	}
	if p.Options.SetupIsInferred && p.worksFromSeeds() {
		// They would otherwise wait minutes for a network that there is not.
		view.Env = append(view.Env, "npm_config_fetch_retries=0", "PIP_RETRIES=0", "UV_HTTP_RETRIES=0", "CARGO_NET_RETRY=0")
	}
	if p.Recipe.Egress.AllowsPackages() {
		view.Notes = append(view.Notes, p.registries().Notes(p.Recipe.HostPorts)...)
	}
	for _, message := range view.Notes {
		note(message)
	}
	return p.Wrap(p.applyView(spec, image, view))
}

// worksFromSeeds reports whether the box has no network, and an inferred setup with the user's downloads.
// Most managers file those under their registry, so they find them only if they are set to the same one.
func (p *Plan) worksFromSeeds() bool {
	isInferred := p.Options.SetupIsInferred || p.Options.Warm != nil && p.Options.Warm.InferredFrom != nil
	return isInferred && p.Recipe.Egress.IsNone()
}

func (p *Plan) showTools(spec *driver.Spec, image driver.BootImage) (tools.View, error) {
	request := tools.Request{Tools: p.Recipe.Tools, Search: p.toolSearch(), Workdir: p.Workdir}
	isNative := p.Target.Traits().HostSystem
	if !image.Root.Host || !isNative {
		searchPath, _ := environ.Lookup(driver.ResolvePath(image.Config.Env, driver.StandardPath), "PATH")
		request.Image = &tools.Image{Layers: image.Root.Layers, Path: filepath.SplitList(searchPath)}
		request.Image.LibraryPath, _ = environ.Lookup(image.Config.Env, "LD_LIBRARY_PATH")
		if p.Recipe.Agent != nil && len(p.Recipe.Command) > 0 {
			request.Image.Client = p.Recipe.Command[0]
		}
	}
	view, err := tools.Show(request, dabsDir(), spec.Dir)
	if err != nil || isNative {
		return view, err
	}
	name, _, _ := strings.Cut(spec.User, ":")
	inRootsHome := slices.ContainsFunc(view.Mounts, func(mount driver.Mount) bool { return state.Within(mount.Target, "/root") })
	if inRootsHome && !slices.Contains([]string{"", "root", "0"}, name) {
		return view, fmt.Errorf("on the target %s the user %s cannot reach tools in /root: install them elsewhere, or use the target local", p.Target.Name(), name)
	}
	return view, nil
}

// applyView leaves the recipe the last word: its mounts take the place of the view's, and its variables come later.
func (p *Plan) applyView(spec *driver.Spec, image driver.BootImage, view tools.View) error {
	own := slices.Clone(spec.Mounts)
	for _, mount := range view.Mounts {
		if rest, atHome := strings.CutPrefix(mount.Target, "~/"); atHome {
			home, mustBeTold, err := p.home(image)
			if err != nil {
				return err
			}
			if mustBeTold && !slices.Contains(view.Env, "HOME="+home) {
				view.Env = append(view.Env, "HOME="+home)
			}
			mount.Target = path.Join(home, rest)
			// Where the two homes have one path, the file's folder may be a tool's.
			if driver.IsMounted(mount.Target, view.Mounts) {
				continue
			}
		}
		if !driver.IsMounted(mount.Target, own) {
			spec.Mounts = append(spec.Mounts, mount)
		}
	}
	for _, link := range view.Links {
		inTheWay := slices.ContainsFunc(spec.Mounts, func(mount driver.Mount) bool { return state.Within(mount.Target, link.Path) })
		if !inTheWay && !driver.IsMounted(link.Path, own) {
			spec.Links = append(spec.Links, link)
		}
	}
	spec.ToolFolders = view.Folders
	spec.Env = slices.Insert(spec.Env, len(image.Config.Env), view.Env...)
	return nil
}
