package tools

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/internal/sys/filetree"
	"paddock/internal/sys/shell"
	"paddock/internal/sys/state"
)

// addTool adds a program that a recipe asks for. On an image it comes before the image's own.
func (r *resolver) addTool(name string) error {
	if err := r.addProgram(name); err != nil {
		return err
	}
	if r.Image == nil {
		return nil
	}
	r.first[name] = r.startedAs(name)
	if name == r.Image.Client {
		r.pinNode(name)
	}
	return nil
}

// pinNode has a Node.js script run by the user's node, for which it was installed. A project's may
// be years older. Where the user's cannot be shown, the script keeps the image's.
func (r *resolver) pinNode(name string) {
	script := r.first[name]
	firstLine, _, _ := strings.Cut(string(readStart(script)), "\n")
	words := strings.Fields(firstLine)
	i := slices.Index(words, "node")
	if i < 0 || words[0] != "#!/usr/bin/env" || !r.imageHas([]string{"/bin"}, "sh", true) {
		return
	}
	before := r.clone()
	if r.addProgram("node") != nil {
		r.findings = before
		return
	}
	command := slices.Concat([]string{r.inBox(r.startedAs("node"))}, words[i+1:], []string{r.inBox(script)})
	r.first[name] = hostDir + "/client/" + name
	r.files[r.first[name]] = "#!/bin/sh\nexec " + shell.Line(command...) + ` "$@"` + "\n"
}

// startedAs returns the path by which a box on an image starts a program that was added.
func (r *resolver) startedAs(name string) string {
	path, _ := r.lookUp(name)
	throughSystem := isSystems(path)
	real, _ := filetree.FollowLinks(path, func(link, _ string) error {
		throughSystem = throughSystem || isSystems(link)
		return nil
	})
	if throughSystem || isSystems(real) {
		return real
	}
	return path
}

// addProgram adds what a name on PATH needs to run.
func (r *resolver) addProgram(name string) error {
	path, err := r.lookUp(name)
	if err != nil || !r.isNew("program", name) {
		return err
	}
	r.onPath[filepath.Dir(path)] = true
	if err := r.addManagerOf(path); err != nil {
		return err
	}
	if err := r.addFile(path); err != nil {
		return err
	}
	return r.addCompanions(name)
}

// addHelper adds a program that another one starts by name. An image's own will do for that.
func (r *resolver) addHelper(name string) error {
	if r.Image == nil {
		return r.addProgram(name)
	}
	if r.imageHas(r.Image.Path, name, name == "sh" || name == "bash") {
		return nil
	}
	if err := r.addProgram(name); err != nil {
		return err
	}
	r.last[name] = r.startedAs(name)
	return nil
}

// addIfThere is addHelper for a program that is not always needed.
func (r *resolver) addIfThere(name string) error {
	if err := r.addHelper(name); !errors.Is(err, ErrMissing) {
		return err
	}
	return nil
}

// addFile adds a program by its path, with its installation and what it loads.
func (r *resolver) addFile(path string) error {
	real, err := r.follow(path)
	if err != nil {
		return err
	}
	// A virtual environment is known by where its python is, and not by where that leads.
	if venv := filepath.Dir(filepath.Dir(state.ResolveParents(path))); r.has(venv, "pyvenv.cfg") {
		r.addPrefix(venv)
		r.addPipxShared(venv)
	}
	if !r.isNew("file", real) {
		return nil
	}
	if err := r.addInstallationOf(real); err != nil {
		return err
	}
	start := readStart(real)
	if bytes.HasPrefix(start, []byte("#!")) {
		return r.addScript(real, string(start))
	}
	return r.addLibraries(real, nil)
}

// readStart returns enough of a file to hold a wrapper script.
func readStart(path string) []byte {
	const size = 8 << 10
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, size))
	return start
}

// addScript adds a script's interpreter, and what it hands over to if it is a wrapper.
func (r *resolver) addScript(path, text string) error {
	if err := r.checkLooseScript(path, text); err != nil {
		return err
	}
	firstLine, body, _ := strings.Cut(text[len("#!"):], "\n")
	words := strings.Fields(firstLine)
	if len(words) == 0 {
		return nil
	}
	interpreter := words[0]
	if err := r.addInterpreter(path, interpreter); err != nil {
		return err
	}
	if filepath.Base(interpreter) == "env" {
		i := slices.IndexFunc(words[1:], func(word string) bool { return word[0] != '-' && !strings.Contains(word, "=") })
		if i < 0 {
			return nil
		}
		interpreter = words[1+i]
		if err := r.addInterpreter(path, interpreter); err != nil {
			return err
		}
	}
	switch name := filepath.Base(interpreter); {
	case strings.HasPrefix(name, "python"):
		r.addUserPackages(path)
	case strings.HasSuffix(name, "sh"):
		return r.addWrapped(path, body)
	}
	return nil
}

func (r *resolver) addInterpreter(script, interpreter string) error {
	var err error
	switch {
	case !strings.Contains(interpreter, "/"):
		err = r.addHelper(interpreter)
	case !filepath.IsAbs(interpreter):
		return nil // it is looked for in the box's working directory
	default:
		err = r.addAtOwnPath(script, interpreter)
	}
	if errors.Is(err, ErrMissing) || errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s is run by %s, which is missing: install one of them again", script, interpreter)
	}
	return err
}

// addAtOwnPath adds a file that a program names by its full path. Where that is
// a part of the host's system, an image must have its own.
func (r *resolver) addAtOwnPath(program, path string) error {
	if r.Image == nil || state.Within(path, nixStore) {
		return r.addFile(path)
	}
	if isSystems(path) {
		if !r.imageHas([]string{"/"}, path, true) {
			return r.errImageLacks(program, path)
		}
		return nil
	}
	real, err := r.locate(path)
	if err != nil {
		return err
	}
	if isSystems(real) && !r.imageHas([]string{"/"}, real, true) {
		return r.errImageLacks(program, real)
	}
	if isSystems(real) {
		// The image's stands in for it, so only the way there is needed.
		r.isNew("file", real)
	}
	return r.addFile(path)
}

// addWrapped adds the programs on a shell script's exec lines. Shims are such scripts, and so
// is what pnpm installs. Other files on those lines may be anything, and are not shown.
func (r *resolver) addWrapped(script, body string) error {
	if r.Image == nil && isSystems(script) {
		return nil
	}
	own, home := filepath.Dir(script), os.Getenv("HOME")
	expand := strings.NewReplacer(`"`, "", `'`, "", "$basedir", own, "$HOME", home, "${HOME}", home)
	for line := range strings.Lines(body) {
		words := shellWords(line)
		if len(words) < 2 || expand.Replace(words[0]) != "exec" {
			continue
		}
		for i, word := range words[1:] {
			word = expand.Replace(word)
			var err error
			switch {
			case i == 0 && word != "" && !strings.ContainsAny(word, "/$<>"):
				err = r.addIfThere(word)
			case !filepath.IsAbs(word):
			case i == 0 && isProgram(word), isCode(word):
				err = r.addAtOwnPath(script, word)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// shellWords splits a line at the spaces outside quotes, and leaves the quotes in.
func shellWords(line string) []string {
	var quote rune
	return strings.FieldsFunc(line, func(c rune) bool {
		switch {
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		}
		return quote == 0 && (c == ' ' || c == '\t' || c == '\n')
	})
}

// isCode knows the files that a wrapper gives to an interpreter.
func isCode(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	return strings.Contains(path, modules) || slices.Contains([]string{".js", ".cjs", ".mjs", ".py", ".jar", ".phar"}, filepath.Ext(path))
}
