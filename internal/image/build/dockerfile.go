package build

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"paddock/internal/sys/textfile"
)

const (
	mostInstructions = 5000
	longestValue     = 128 << 10 // the kernel's limit for one variable
)

// A dockerfile is parsed, but not yet expanded.
type dockerfile struct {
	path    string
	text    []byte
	globals []instructions.ArgCommand
	stages  []instructions.Stage
	escape  rune
	// origin is named in errors, in place of a generated file's line.
	origin string
}

func readDockerfile(path string) (*dockerfile, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parseDockerfile(path, text)
}

func parseDockerfile(path string, text []byte) (*dockerfile, error) {
	file := &dockerfile{path: path, text: text}
	if syntax, _, location, ok := parser.DetectSyntax(text); ok && !strings.Contains(syntax, "docker/dockerfile") {
		return nil, file.at(location, fmt.Errorf("the syntax %s is not supported, only docker/dockerfile", syntax))
	}
	parsed, err := parser.Parse(bytes.NewReader(text))
	if err == nil && len(parsed.AST.Children) > mostInstructions {
		err = fmt.Errorf("it has %d instructions, over the limit of %d", len(parsed.AST.Children), mostInstructions)
	}
	if err == nil {
		file.escape = parsed.EscapeToken
		file.stages, file.globals, err = instructions.Parse(parsed.AST, nil)
	}
	var located *parser.LocationError
	switch {
	case errors.As(err, &located) && len(located.Locations) > 0:
		return nil, file.at(located.Locations[0], located.Unwrap())
	case err != nil:
		return nil, file.at(nil, err)
	case len(file.stages) == 0:
		return nil, file.at(nil, errors.New("there is no FROM line"))
	}
	return file, nil
}

// A lineError points at the line that failed, not at those that depend on it.
type lineError struct{ error }

func (e lineError) Unwrap() error { return e.error }

func (f *dockerfile) at(location []parser.Range, err error) error {
	var earlier lineError
	switch {
	case errors.As(err, &earlier):
		return earlier
	case f.origin != "":
		return lineError{fmt.Errorf("%s: %w", f.origin, err)}
	case len(location) == 0 || location[0].Start.Line == 0:
		return lineError{fmt.Errorf("%s: %w", f.path, err)}
	}
	return lineError{fmt.Errorf("%s:%d: %w", f.path, location[0].Start.Line, err)}
}

// expand replaces variables and removes quotes. The last of a name in env wins.
func (f *dockerfile) expand(word string, env []string) (string, error) {
	expanded, _, err := shell.NewLex(f.escape).ProcessWord(word, shell.EnvsFromSlice(env))
	if len(expanded) > longestValue {
		return "", fmt.Errorf("a value is over the limit of %d KiB", longestValue>>10)
	}
	return expanded, err
}

// expandCommand expands the arguments that are not left to a shell.
func (f *dockerfile) expandCommand(command instructions.Command, env []string) error {
	if words, ok := command.(instructions.SupportsSingleWordExpansion); ok {
		if err := words.Expand(func(word string) (string, error) { return f.expand(word, env) }); err != nil {
			return err
		}
	}
	heredocs, ok := command.(instructions.SupportsSingleWordExpansionRaw)
	if !ok {
		return nil
	}
	lexer := shell.NewLex('\\')
	lexer.SkipProcessQuotes = true
	return heredocs.ExpandRaw(func(text string) (string, error) {
		expanded, _, err := lexer.ProcessWord(text, shell.EnvsFromSlice(env))
		return expanded, err
	})
}

// checkSupported refuses what we would otherwise have to ignore, as far as
// that is plain without the variables.
func checkSupported(command instructions.Command) error {
	refused := ""
	switch c := command.(type) {
	case *instructions.RunCommand:
		for _, flag := range c.FlagsUsed {
			if flag != "mount" && flag != "network" {
				refused = "RUN --" + flag
			}
		}
		if instructions.GetNetwork(c) == instructions.NetworkHost {
			refused = "RUN --network=host"
		}
	case *instructions.CopyCommand:
		if slices.ContainsFunc(c.SourcePaths, isRemote) {
			return errors.New("COPY takes no URL or Git repository: use ADD")
		}
	}
	if refused != "" {
		return fmt.Errorf("%s is not supported", refused)
	}
	return nil
}

// summary is a command's first line, cut to fit a terminal.
func summary(command instructions.Command) string {
	const longest = 100
	text := []rune(strings.Join(strings.Fields(fmt.Sprint(command)), " "))
	if len(text) > longest {
		return string(text[:longest-1]) + "…"
	}
	return string(text)
}
