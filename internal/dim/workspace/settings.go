package workspace

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/box"
	"paddock/internal/box/plan"
	"paddock/internal/box/recipe"
	"paddock/internal/box/trust"
	"paddock/internal/dim/forge"
	"paddock/internal/dim/project"
	"paddock/internal/driver"
	"paddock/internal/image/origin"
	"paddock/internal/place/clone"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/program"
	"paddock/internal/sys/refusal"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/yamlfile"
)

const (
	hooksFolder   = ".dim"
	settingsFile  = hooksFolder + "/workspace.yml"
	otherSpelling = hooksFolder + "/workspace.yaml"
)

// A Root is a project's root repository at its reviewed commit: the tip of the
// branch that workspaces follow.
type Root struct {
	Project project.Project
	project.Managed
	Ref, Commit string
}

// NewRoot refuses a root repository that has nothing to check out.
func NewRoot(p project.Project, managed project.Managed) (Root, error) {
	root := Root{Project: p, Managed: managed, Ref: cmp.Or(p.RootRef, managed.DefaultRef)}
	root.Commit = managed.Refs[root.Ref]
	if root.Commit == "" {
		return root, refusal.New("%s/%s has no branch %s for workspaces to follow: push it with `dim x git push %s HEAD:%s`",
			p.Name, managed.Alias, forge.Short(root.Ref), managed.HostURL, root.Ref)
	}
	return root, nil
}

func (r Root) bare() clone.Bare { return clone.Bare{Dir: r.GitDir} }

// cloneAt describes a checkout as a new workspace has it.
func (r Root) cloneAt(commit string) clone.Spec {
	const firstOrdinaryID = 1000 // the user's, in most images
	url := Record{ProjectName: r.Project.Name, RootAlias: r.Alias}.rootURL()
	return clone.Spec{URL: url, Branch: r.Ref, Commit: commit, Owner: userns.Owner{UID: firstOrdinaryID, GID: firstOrdinaryID}}
}

// Settings are a project's reviewed workspace.yml as a recipe.
type Settings struct {
	recipe.Entry
	// Options have what a workspace's box and a CI run's have in common.
	Options plan.Options
	// Root is what they were read from.
	Root      Root
	stateRoot string
	lock      *state.Lock
}

// Release lets go of the files under Base, once the image is made.
func (s Settings) Release() {
	if s.lock != nil {
		s.lock.Unlock()
	}
}

// CheckPrograms refuses an image in which the programs that dim mounts could not run.
func (s Settings) CheckPrograms() error {
	if s.Image.Name == driver.ShellImage {
		return nil
	}
	return refusal.Wrap(program.CheckStatic("an image other than shell"))
}

// ChosenImage reads DIM_WORKSPACE_IMAGE, with any path in it made absolute.
func ChosenImage() (string, error) {
	name := strings.TrimSpace(os.Getenv("DIM_WORKSPACE_IMAGE"))
	if !strings.ContainsAny(name, ":/@") {
		return name, nil
	}
	reference, err := origin.Parse(name)
	if err != nil {
		return "", refusal.New("DIM_WORKSPACE_IMAGE: %w", err)
	} else if reference.Path == "" || strings.HasPrefix(reference.Path, "~") {
		return name, nil
	}
	path, err := filepath.Abs(reference.Path)
	return strings.Replace(name, ":"+reference.Path, ":"+path, 1), err
}

// ReadSettings reads a project's settings from the reviewed commit. The given image
// applies unless they name one. The caller must Release them.
func ReadSettings(ctx context.Context, stateRoot string, root Root, image string) (s Settings, err error) {
	data, err := state.RealPath(project.NewStore(stateRoot, nil, "").DataDir(root.Project.Name))
	if err != nil {
		return s, err
	}
	s.Root, s.stateRoot = root, stateRoot
	s.Entry = recipe.Entry{Name: root.Project.Name, Layer: recipe.Project, Base: filepath.Join(data, "reviewed")}
	s.Files = settingsPaths(s.Base)
	text, found, err := root.settingsText(ctx)
	if err != nil {
		return s, err
	}
	tree, err := yamlfile.Parse(settingsFile, text, yamlfile.AllowAliases)
	if err != nil {
		return s, refusal.Wrap(err)
	}
	var ownImage bool
	if s.Recipe, ownImage, err = recipe.ParseWorkspace(tree); err != nil {
		return s, refusal.Wrap(err)
	}
	s.Workdir = ProjectPath
	if found {
		s.Position = recipe.Position{File: settingsFile, Line: 1}
	}
	if !ownImage && image != "" {
		s.Image.Name = image
	}
	engineFlags := cmp.Or(s.Env["DIM_DOCKERD_FLAGS"], s.Env["DABS_ENGINE_FLAGS"])
	s.Options = plan.Options{
		History: newHistory(ctx, stateRoot, root, s.Base),
		// The recipe alone cannot tell nested: false from no such key.
		NestIfAble:     !slices.ContainsFunc(tree.Entries, func(e yamlfile.Entry) bool { return e.Key.Value == "nested" }),
		NestedVariable: "DIM_NESTED_ENGINE",
		ProjectPath:    ProjectPath,
		Additions: plan.Additions{
			ChosenImage: !ownImage, User: UserName, Env: []string{"DIM_DOCKERD_FLAGS=" + engineFlags, "DABS_ENGINE_FLAGS=" + engineFlags},
		},
	}
	if !s.anchorPaths() {
		return s, nil
	}
	// Base holds the reviewed commit's files until the lock is released.
	if s.lock, err = state.LockFile(s.Base + ".lock"); err != nil {
		return s, err
	}
	if err = root.bare().Follow(ctx, root.Commit, s.Base); err != nil {
		s.Release()
	}
	return s, err
}

// settingsText finds the file in any usual spelling, so that no setting is
// silently left out.
func (r Root) settingsText(ctx context.Context) (text []byte, found bool, err error) {
	g := r.bare().Git()
	listing, err := g.Run(ctx, "ls-tree", "-z", "-t", r.Commit, "--", hooksFolder, settingsFile)
	var blobs []string
	for entry := range strings.SplitSeq(listing, "\x00") {
		about, path, _ := strings.Cut(entry, "\t") // mode, type and object, then the path
		switch {
		case path == hooksFolder && strings.Contains(about, " tree "):
		case path != hooksFolder && path != settingsFile && path != otherSpelling:
		case path == hooksFolder || !strings.HasPrefix(about, "100"):
			return nil, false, refusal.New("%s of project %s is a link or of the wrong kind: commit it as a plain file or folder", path, r.Project.Name)
		default:
			blobs = append(blobs, strings.Fields(about)[2])
		}
	}
	switch {
	case err != nil || len(blobs) == 0:
		return nil, false, err
	case len(blobs) > 1:
		return nil, false, refusal.New("project %s has both %s and workspace.yaml: remove one", r.Project.Name, settingsFile)
	}
	const largest = 2 << 20 // past the parser's own limit, which it reports
	content := &capped.Head{Limit: largest}
	err = g.Stream(ctx, nil, content, "cat-file", "blob", blobs[0])
	return content.Data, true, err
}

// anchorPaths makes relative paths start at the file's own folder, as in a
// recipe, although Base is the whole project. It reports whether there are any.
func (s *Settings) anchorPaths() (found bool) {
	anchor := func(path string) string {
		if path == "" || strings.ContainsAny(path[:1], "/~$") {
			return path
		}
		found = true
		return filepath.Join(hooksFolder, path)
	}
	for name, secret := range s.Secrets {
		secret.FromFile = anchor(secret.FromFile)
		s.Secrets[name] = secret
	}
	if s.Options.Additions.ChosenImage {
		return found
	}
	image := s.Image
	image.Dockerfile, image.Context, image.Devcontainer = anchor(image.Dockerfile), anchor(image.Context), anchor(image.Devcontainer)
	for id, secret := range image.Secrets {
		secret.File = anchor(secret.File)
		image.Secrets[id] = secret
	}
	if reference, err := origin.Parse(image.Name); err == nil && reference.Path != "" {
		image.Name = strings.Replace(image.Name, ":"+reference.Path, ":"+anchor(reference.Path), 1)
	}
	return found
}

// Trust allows what a project's reviewed settings ask for, and returns that.
func (m *Manager) Trust(ctx context.Context, name string) (trust.Request, error) {
	root, err := m.Controller.Root(ctx, name)
	if err != nil {
		return trust.Request{}, err
	}
	s, err := ReadSettings(ctx, m.root, root, "")
	if err != nil {
		return trust.Request{}, err
	}
	defer s.Release()
	p, err := plan.Resolve(s.Entry, s.Options)
	if err != nil {
		return trust.Request{}, refusal.Wrap(err)
	}
	request := m.Engine.Trust.Request(p)
	return request, m.Engine.Trust.Approve(p)
}

// Distrust takes a project's approval back, and reports whether there was one.
func (m *Manager) Distrust(name string) (bool, error) {
	if err := project.CheckName("project name", name); err != nil {
		return false, err
	}
	return approvalsOf(m.root, name).RevokeAll()
}

// approvalsOf returns what a project is trusted with, in its workspaces and its CI runs alike.
func approvalsOf(stateRoot, name string) trust.Store {
	return trust.Store{Dir: filepath.Join(project.NewStore(stateRoot, nil, "").DataDir(name), "trust")}
}

func (m *Manager) checkTrust(ctx context.Context, p *plan.Plan) error {
	err := m.Engine.Trust.Require(p, func(request trust.Request) bool { return m.AskTrust != nil && m.AskTrust(ctx, request) })
	if untrusted, ok := errors.AsType[*box.UntrustedError](err); ok {
		return errors.Join(ctx.Err(), refusal.New("%s of project %s asks to\n  %s\nTo allow this, run: dim project trust %[2]s",
			settingsFile, p.Recipe.Name, strings.Join(untrusted.Grants, "\n  ")))
	}
	return err
}
