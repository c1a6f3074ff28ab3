// Package tools works out what a box must be shown of this machine for some of the
// user's programs to run there.
//
// It runs nothing, and no file of a project has a say in it. A version manager is
// shown with all that it has installed, so a project's pin is read in the box.
//
// Start at Show. program.go finds what a program needs, installation.go and
// managers.go know how programs are laid out, and view.go turns the result into mounts.
package tools

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/box/recipe"
	"paddock/internal/driver/hostsystem"
	"paddock/internal/sys/filestamp"
	"paddock/internal/sys/state"
)

// CacheName is the folder of state in which boxes share the copies of their tools' settings.
const CacheName = "tools"

// toolchains are the programs that recipe.Toolchains stands for.
const toolchains = "node npm npx corepack pnpm yarn bun deno python python3 pip pip3 pipx uv uvx poetry go gofmt cargo rustc " +
	"java javac mvn gradle ruby gem bundle php composer dotnet zig cc gcc clang make cmake"

// A Request is the tools of one box.
type Request struct {
	Tools  []recipe.Tool
	Search Search
	// Image is nil for a box that has this machine's own system.
	Image *Image
	// Workdir is where the box has the project.
	Workdir string
}

// An Image is a system other than this machine's.
type Image struct {
	// Layers are empty if the image's files cannot be seen from here.
	Layers []string
	Path   []string // the folders of its PATH
	// LibraryPath is its LD_LIBRARY_PATH.
	LibraryPath string
	// Client names the tool that is an agent's client, and so is not to depend on the image's Node.js.
	Client string
}

// A ToolError says why one of a recipe's tools cannot be shown.
type ToolError struct {
	Tool recipe.Tool
	Err  error
}

func (e *ToolError) Error() string { return e.Err.Error() }
func (e *ToolError) Unwrap() error { return e.Err }

// IsRequired reports whether a box cannot do without the tool.
func IsRequired(tool recipe.Tool) bool { return !tool.Optional && tool.Name != recipe.Toolchains }

// Show returns the view for a box. It stays valid for as long as the box's folder exists.
func Show(request Request, stateDir, boxDir string) (View, error) {
	if err := os.MkdirAll(boxDir, state.DirMode); err != nil {
		return View{}, err
	}
	fill := func(dir string) (View, *filestamp.Inputs, error) {
		r := newResolver(request, filestamp.Begin())
		defer r.close()
		if err := r.addAll(); err != nil {
			return View{}, nil, err
		}
		view, err := r.build(dir)
		return view, r.inputs, err
	}
	view, _, err := hostsystem.Shared(filepath.Join(stateDir, CacheName), request.key(), filepath.Join(boxDir, "tools.index"), fill)
	if !errors.Is(err, unix.EXDEV) {
		return view, err
	}
	// A box on another filesystem cannot hold a shared copy.
	own := state.RealPathOrSame(filepath.Join(boxDir, CacheName))
	if err := os.RemoveAll(own); err != nil {
		return View{}, err
	}
	view, _, err = fill(own)
	return view, err
}

// Vet returns the path of a program that the host may run, because no project or box has
// a hand in it or in what it needs. The files that decide which program that is go to inputs.
func Vet(name string, search Search, inputs *filestamp.Inputs) (string, error) {
	r := newResolver(Request{Search: search}, inputs)
	r.isForHost = true
	if err := r.addProgram(name); err != nil {
		return "", err
	}
	return r.lookUp(name)
}

// key has all that a view depends on besides files.
func (r Request) key() string {
	var key strings.Builder
	for _, tool := range r.Tools {
		fmt.Fprintf(&key, "%q %t ", tool.Name, tool.Optional)
	}
	if r.Image != nil {
		fmt.Fprintf(&key, "%q", *r.Image)
	}
	fmt.Fprintf(&key, "%q %q %q %q", r.Workdir, r.Search.Project, r.Search.Folders, Variables())
	return key.String()
}

// Variables returns those of the user's that say where tools are, and which version to use.
func Variables() []string {
	const names = "HOME XDG_DATA_HOME XDG_CONFIG_HOME LD_LIBRARY_PATH JAVA_HOME CARGO_HOME RUSTUP_HOME GOBIN GOPATH GOMODCACHE " +
		"UV_PYTHON_INSTALL_DIR ASDF_CONFIG_FILE MISE_CONFIG_DIR MISE_GLOBAL_CONFIG_FILE"
	listed := strings.Fields(names)
	variables := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(listed, name) && !choosesVersion(name)
	})
	slices.Sort(variables)
	return variables
}

// addAll resolves the request's tools. An optional one that fails leaves no trace but a note.
func (r *resolver) addAll() error {
	for _, tool := range r.wanted() {
		before := r.clone()
		err := r.addTool(tool.Name)
		if err == nil {
			continue
		}
		if IsRequired(tool) {
			return &ToolError{tool, explain(tool, err)}
		}
		r.findings = before
		if !errors.Is(err, ErrMissing) {
			r.notes = append(r.notes, fmt.Sprintf("%s is left out of the box: %v", tool.Name, err))
		}
	}
	return nil
}

// wanted spells out the toolchains. An image brings its own.
func (r Request) wanted() []recipe.Tool {
	var wanted []recipe.Tool
	for _, tool := range r.Tools {
		switch {
		case tool.Name != recipe.Toolchains:
			wanted = append(wanted, tool)
		case r.Image == nil:
			for name := range strings.FieldsSeq(toolchains) {
				wanted = append(wanted, recipe.Tool{Name: name, Optional: true})
			}
		}
	}
	return wanted
}

func explain(tool recipe.Tool, err error) error {
	switch {
	case !errors.Is(err, ErrMissing):
		return fmt.Errorf("the tool %s cannot be shown: %w", tool.Name, err)
	case tool.Install != "":
		return fmt.Errorf("%s %w: install it with: %s", tool.Name, err, tool.Install)
	}
	return fmt.Errorf("%s %w: install it, or write {name: %[1]s, optional: true}", tool.Name, err)
}
