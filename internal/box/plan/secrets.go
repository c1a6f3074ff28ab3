package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"paddock/internal/box/recipe"
	"paddock/internal/net/policy"
	"paddock/internal/net/secret"
	"paddock/internal/place/dircopy"
	"paddock/internal/sys/state"
)

// A secretSource is a recipe's secret, with its file found. It holds no value.
type secretSource struct {
	recipe.Secret
	name string
	file recipe.HostPath
}

func (p *Plan) resolveSecrets() (err error) {
	all := map[string]recipe.Secret{}
	maps.Copy(all, p.Options.Additions.Secrets)
	maps.Copy(all, p.Recipe.Secrets)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		s := secretSource{Secret: all[name], name: name}
		if s.FromFile != "" {
			s.file, err = recipe.ExpandHostPath(s.FromFile, p.baseOr(s.Base))
		}
		if err != nil {
			return p.WrapAt(s.Position, err)
		}
		if s.file.Space != "" {
			return p.WrapAt(s.Position, errors.New("from_file cannot lie in a node's space"))
		}
		p.secrets = append(p.secrets, s)
	}
	return nil
}

// checkSecretFiles refuses a secret that the box could simply read.
func (p *Plan) checkSecretFiles() error {
	for _, s := range p.secrets {
		for _, source := range p.Sources {
			if s.FromFile != "" && source.shows(s.file.Path) {
				return p.WrapAt(s.Position, fmt.Errorf("the secret %s is in %s, which the box gets with its %s of %s: move the file out, or exclude it from a copy",
					s.name, s.file.Path, source.Kind, source.Host.Path))
			}
		}
	}
	return nil
}

// shows reports whether the box gets a host file with a mount or a copy.
func (s Source) shows(file string) bool {
	if s.Kind == recipe.Worktree || s.Host.Space != "" || !state.Within(file, s.Host.Path) {
		return false
	}
	inside, _ := filepath.Rel(s.Host.Path, file)
	excluded, err := dircopy.Excluder(s.Exclude)
	return err != nil || !excluded(inside)
}

func (s secretSource) describeSource() string {
	switch {
	case s.FromEnv != "":
		return "from your variable $" + s.FromEnv
	case s.FromFile != "":
		return "from the file " + describePath(s.file)
	}
	return fmt.Sprintf("from running %q on this machine", s.FromCommand)
}

// readSecrets reads each secret once in a plan's life, as a from_command may
// ask a person for a password or use up a one-time code.
func (p *Plan) readSecrets(ctx context.Context) error {
	for _, s := range p.secrets[len(p.secretValues):] {
		value, err := s.read(ctx)
		if err != nil {
			return p.WrapAt(s.Position, fmt.Errorf("the secret %s, %s: %w", s.name, s.describeSource(), err))
		}
		p.secretValues = append(p.secretValues, value)
	}
	return nil
}

func (s secretSource) read(ctx context.Context) (result policy.Secret, err error) {
	value, set := os.LookupEnv(s.FromEnv)
	switch {
	case s.FromFile != "":
		value, err = readSecretFile(s.file.Path)
	case len(s.FromCommand) > 0:
		value, err = runSecretCommand(ctx, s.FromCommand)
	case !set:
		err = errors.New("it is not set: export it first")
	}
	if err == nil {
		result.Secret, err = secret.New(s.name, value)
	}
	if err == nil {
		result.Hosts, err = policy.ParsePatterns(s.Hosts)
	}
	return result, err
}

// readBounded reads enough to tell that a value is too long, and no more.
func readBounded(from io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(from, 2*secret.Longest))
	return string(data), err
}

func readSecretFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err) // without the path again
	}
	defer file.Close()
	return readBounded(file)
}

func runSecretCommand(ctx context.Context, argv []string) (string, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// Not in the project, where a box may have changed what the approved words run.
	cmd.Dir = cmp.Or(os.Getenv("HOME"), "/")
	cmd.Stderr = os.Stderr // for a password manager's prompts
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	value, err := readBounded(output)
	_ = output.Close()
	if failure := cmd.Wait(); failure != nil {
		return "", failure
	}
	return value, err
}
