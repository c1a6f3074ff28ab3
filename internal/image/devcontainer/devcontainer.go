// Package devcontainer reads a devcontainer.json, and merges its settings with
// those of its Features and of the image's label.
//
// Read gives what the project's files say. Merge gives the rest, once the image is there.
package devcontainer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/state"
	"paddock/internal/sys/textfile"
)

// A Container is what is known before the image is there. It has an Image, a
// Dockerfile or a Compose.
type Container struct {
	File                string
	Image               string
	Dockerfile, Context string // absolute
	Target              string
	Args                map[string]string
	Compose             *Compose
	Features            []FeatureUse
	InstallOrder        []string // overrideFeatureInstallOrder

	// WorkspaceFolder is where the file wants the project. It is empty if the file does not say.
	WorkspaceFolder string
	// Own are the file's settings alone. In them ${containerEnv:NAME} has no value yet.
	Own           Settings
	HostVariables []string // that the file asks for, sorted
	NotApplied    []string // keys, sorted

	entry  entry
	values values
}

// Compose names the Compose files of a dev container, and its service in them.
type Compose struct {
	Files       []string // absolute; later ones override earlier ones
	Service     string
	RunServices []string // nil means all
}

// Find returns the file that path means: itself, or the one in that project.
func Find(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return path, err
	}
	for _, name := range []string{".devcontainer/devcontainer.json", ".devcontainer.json", "devcontainer.json"} {
		if _, err := os.Stat(filepath.Join(path, name)); err == nil {
			return filepath.Join(path, name), nil
		}
	}
	switch named := InSubfolders(path); len(named) {
	case 0:
		return "", fmt.Errorf("%s has no .devcontainer/devcontainer.json: give the path of the file", path)
	case 1:
		return filepath.Join(path, named[0]), nil
	default:
		return "", fmt.Errorf("%s has several dev containers: give the path of one of %s", path, strings.Join(named, ", "))
	}
}

// InSubfolders lists a project's files of the form .devcontainer/NAME/devcontainer.json, from its folder.
func InSubfolders(project string) []string {
	found, _ := fs.Glob(os.DirFS(project), ".devcontainer/*/devcontainer.json") // the pattern is valid
	return found
}

// Read reads a file for the project in folder. The workdir stands for a workspaceFolder that is not written.
func Read(file, folder, workdir string, hostEnv func(string) (string, bool)) (*Container, error) {
	text, err := textfile.Read(file)
	if err != nil {
		return nil, err
	}
	c := &Container{File: file, values: values{file: file, folder: folder, workdir: workdir, hostEnv: hostEnv, asked: map[string]bool{}}}
	if err := c.parse(text); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return c, nil
}

// Workdir is the value of ${containerWorkspaceFolder}.
func (c *Container) Workdir() string { return c.values.workdir }

// SetWorkdir changes that for Merge, where a box cannot have the folder that the file wants.
func (c *Container) SetWorkdir(workdir string) { c.values.workdir = workdir }

func (c *Container) parse(text []byte) error {
	top, err := parseObject(text)
	if err != nil {
		return err
	}
	c.takeWorkspace(top)
	build := top.child("build")
	c.takeImage(top, build)
	c.takeCompose(top)
	c.takeFeatures(top)
	c.entry = takeEntry(top, c.File)
	c.entry.takeHostSettings(top, build)
	if err := top.err(); err != nil {
		return err
	}
	if c.Own, err = merge([]entry{c.entry}, nil, func(entry) *values { return &c.values }); err != nil {
		return err
	}
	c.HostVariables = slices.Sorted(maps.Keys(c.values.asked))
	top.drop(editorKeys...)
	build.drop("cacheFrom") // it only saves time
	c.NotApplied = slices.Concat(top.left(), build.left())
	slices.Sort(c.NotApplied)
	switch {
	case c.Compose != nil && c.Compose.Service == "":
		return errors.New("dockerComposeFile needs service, the name of the one to work in")
	case c.Compose == nil && c.Image == "" && c.Dockerfile == "":
		return errors.New("it has neither image nor build.dockerfile nor dockerComposeFile")
	}
	return nil
}

// editorKeys describe the file or set up an editor, and so mean nothing to a box.
var editorKeys = []string{"name", "$schema", "customizations", "extensions", "settings", "portsAttributes", "otherPortsAttributes", "shutdownAction", "waitFor", "secrets"}

// text takes a key out of its object. Where two keys mean the same, both are
// taken, so that neither is reported as not applied.
func (c *Container) text(from *object, key string) string {
	return c.values.expand(from.text(key), nil)
}

func (c *Container) takeWorkspace(top *object) {
	c.WorkspaceFolder = c.text(top, "workspaceFolder")
	if c.WorkspaceFolder == "" {
		return
	}
	if !path.IsAbs(c.WorkspaceFolder) {
		top.fail("workspaceFolder", "an absolute path")
	}
	c.WorkspaceFolder = path.Clean(c.WorkspaceFolder)
	c.values.workdir = c.WorkspaceFolder
}

func (c *Container) takeImage(top, build *object) {
	c.Image, c.Target = c.text(top, "image"), c.text(build, "target")
	c.Args = map[string]string{}
	for _, arg := range build.variables("args") {
		if !arg.unset {
			c.Args[arg.name] = c.values.expand(arg.value, nil)
		}
	}
	context := cmp.Or(c.text(build, "context"), c.text(top, "context"), ".")
	if dockerfile := cmp.Or(c.text(build, "dockerfile"), c.text(top, "dockerFile")); dockerfile != "" {
		c.Image, c.Dockerfile, c.Context = "", c.beside(dockerfile), c.beside(context)
	}
}

func (c *Container) takeCompose(top *object) {
	files := top.textOrList("dockerComposeFile")
	if len(files) == 0 {
		return
	}
	c.Image, c.Dockerfile, c.Context = "", "", ""
	c.Compose = &Compose{Service: c.text(top, "service"), RunServices: top.list("runServices")}
	for _, file := range files {
		c.Compose.Files = append(c.Compose.Files, c.beside(c.values.expand(file, nil)))
	}
}

// beside resolves a path from the folder of the file.
func (c *Container) beside(name string) string { return state.PathFrom(filepath.Dir(c.File), name) }
