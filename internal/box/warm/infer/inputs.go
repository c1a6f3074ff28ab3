package infer

import (
	"path"
	"strings"
)

// inputNames are the files that say what a project depends on, in whichever folder they lie.
const inputNames = "package.json package-lock.json npm-shrinkwrap.json .npmrc .nvmrc .node-version " +
	"pnpm-lock.yaml pnpm-workspace.yaml .pnpmfile.cjs yarn.lock .yarnrc .yarnrc.yml bun.lock bun.lockb bunfig.toml deno.json deno.lock " +
	"pyproject.toml setup.py setup.cfg uv.lock uv.toml poetry.lock pdm.lock Pipfile Pipfile.lock .python-version " +
	"go.mod go.sum go.work go.work.sum Cargo.toml Cargo.lock rust-toolchain rust-toolchain.toml " +
	"pom.xml maven-wrapper.properties maven.config build.gradle build.gradle.kts settings.gradle settings.gradle.kts " +
	"gradle.properties gradle.lockfile gradle-wrapper.properties " +
	"Gemfile Gemfile.lock .ruby-version composer.json composer.lock mix.exs mix.lock .tool-versions mise.toml"

// inputGlobs match the end of a path.
const inputGlobs = "*requirements*.txt constraints*.txt requirements/*.txt patches/*.patch .cargo/config.toml gradle/*.versions.toml"

// Inputs returns the patterns of the files that a setup depends on, unless it names its own.
// They are Git's globs, in which ** stands for any folders.
func Inputs() []string {
	patterns := strings.Fields(inputNames + " " + inputGlobs)
	for i, pattern := range patterns {
		patterns[i] = "**/" + pattern
	}
	return patterns
}

// IsInput reports whether one of Inputs matches a path. It is quick enough for every file of a large repository.
func IsInput(file string) bool {
	dir, name := path.Split(file)
	switch path.Ext(name) {
	case ".txt", ".patch", ".toml":
		withFolder := path.Base(dir) + "/" + name
		for glob := range strings.FieldsSeq(inputGlobs) {
			if matches(glob, name) || matches(glob, withFolder) {
				return true
			}
		}
	}
	return strings.Contains(inputNames, name) && isListed(name, inputNames)
}

func matches(glob, name string) bool {
	matched, _ := path.Match(glob, name) // the globs are ours
	return matched
}

// isListed reports whether a word is in a list with spaces between its words. Such lists cost nothing at start-up.
func isListed(word, list string) bool {
	for listed := range strings.FieldsSeq(list) {
		if listed == word {
			return true
		}
	}
	return false
}
