package build

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"paddock/internal/image"
	"paddock/internal/image/layer"
	"paddock/internal/sys/environ"
	"paddock/internal/sys/state"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// A stage is an image in the making. Its slices and maps are shared with the
// stage that it began on, so they are replaced, never changed.
type stage struct {
	*builder
	key      string // stands for every step so far, and for the layers they made
	layers   []string
	config   image.Config
	args     []string // NAME=value
	ownCmd   bool
	position string // of the current step, for progress
}

func (b *builder) newStage(key string, layers []string, config image.Config, args []string) *stage {
	if _, ok := environ.Lookup(config.Env, "PATH"); !ok {
		config.Env = set(config.Env, "PATH", defaultPath)
	}
	return &stage{builder: b, key: key, layers: layers, config: config, args: args}
}

// variables has ENV last, since it wins over ARG.
func (s *stage) variables() []string { return slices.Concat(s.args, s.config.Env) }

// absolute resolves a path in the image from its working directory.
func (s *stage) absolute(name string) string {
	return state.PathFrom(path.Join("/", s.config.WorkingDir), name)
}

// step adds the layer that work makes, or made before from the same inputs.
func (s *stage) step(ctx context.Context, command instructions.Command, inputs string, work func(dir, scratch string) error) error {
	if s.rehearsing {
		return nil
	}
	key := image.Key(s.key, strings.ToLower(command.Name()), inputs)
	id, err := s.store.Step(ctx, key, s.NoCache, func(dir, scratch string) error {
		if err := s.begin(ctx, command, ""); err != nil {
			return err
		}
		return work(dir, scratch)
	})
	s.key, s.layers = image.Key(key, id), image.Stack(s.layers, id)
	return err
}

// begin comes before any work that the store could not spare.
func (s *stage) begin(ctx context.Context, command instructions.Command, verb string) error {
	if err := s.rehearse(ctx); err != nil {
		return err
	}
	s.store.Progress.Note(fmt.Sprintf("[%s] %s%s", s.position, verb, summary(command)))
	return nil
}

// runTriggers follows the ONBUILD lines of the base.
func (s *stage) runTriggers(ctx context.Context) error {
	triggers := s.config.OnBuild
	s.config.OnBuild, s.position = nil, "ONBUILD"
	for _, trigger := range triggers {
		if err := s.runTrigger(ctx, trigger); err != nil {
			return fmt.Errorf("the base image's ONBUILD %s: %w", trigger, err)
		}
	}
	return nil
}

func (s *stage) runTrigger(ctx context.Context, trigger string) error {
	parsed, err := parser.Parse(strings.NewReader(trigger))
	if err != nil {
		return err
	}
	command, err := instructions.ParseCommand(parsed.AST.Children[0])
	if err != nil {
		return err
	}
	if err := checkSupported(command); err != nil {
		return err
	}
	return s.follow(ctx, command)
}

func (s *stage) follow(ctx context.Context, command instructions.Command) (err error) {
	if arg, ok := command.(*instructions.ArgCommand); ok {
		s.args, err = s.declare(arg, s.args, s.config.Env)
		return err
	}
	if err := s.file.expandCommand(command, s.variables()); err != nil {
		return err
	}
	switch c := command.(type) {
	case *instructions.RunCommand:
		return s.run(ctx, c)
	case *instructions.CopyCommand:
		change := s.change(c.SourcesAndDest, c.Chown, c.Chmod)
		change.From.Filter = layer.Filter{Parents: c.Parents, Exclude: c.ExcludePatterns}
		return s.copy(ctx, c, c.From, change)
	case *instructions.AddCommand:
		return s.add(ctx, c)
	case *instructions.WorkdirCommand:
		// The directory is made for the current user, as BuildKit does.
		s.config.WorkingDir = s.absolute(c.Path)
		return s.copy(ctx, c, "", layer.Change{Dest: s.config.WorkingDir, Owner: s.config.User})
	}
	return s.configure(command)
}

// configure follows the instructions that change no file.
func (s *stage) configure(command instructions.Command) error {
	config := &s.config
	switch c := command.(type) {
	case *instructions.EnvCommand:
		for _, variable := range c.Env {
			config.Env = set(config.Env, variable.Key, variable.Value)
		}
	case *instructions.LabelCommand:
		for _, label := range c.Labels {
			config.Labels = with(config.Labels, label.Key, label.Value)
		}
	case *instructions.UserCommand:
		config.User = c.User
	case *instructions.ShellCommand:
		config.Shell = c.Shell
	case *instructions.CmdCommand:
		config.Cmd, s.ownCmd = s.argv(c.ShellDependantCmdLine), true
	case *instructions.EntrypointCommand:
		config.Entrypoint = s.argv(c.ShellDependantCmdLine)
		if !s.ownCmd {
			config.Cmd = nil // it was meant for another entry point
		}
	case *instructions.VolumeCommand:
		for _, volume := range c.Volumes {
			config.Volumes = with(config.Volumes, volume, struct{}{})
		}
	case *instructions.ExposeCommand:
		return s.expose(c.Ports)
	case *instructions.StopSignalCommand:
		config.StopSignal = c.Signal
	case *instructions.HealthCheckCommand:
		config.Healthcheck = &v1.HealthConfig{Test: c.Health.Test, Interval: c.Health.Interval, Timeout: c.Health.Timeout,
			StartPeriod: c.Health.StartPeriod, Retries: c.Health.Retries}
	case *instructions.OnbuildCommand:
		config.OnBuild = append(slices.Clone(config.OnBuild), c.Expression)
	case *instructions.MaintainerCommand:
	default:
		return fmt.Errorf("%s is not supported", strings.ToUpper(command.Name()))
	}
	return nil
}

func with[V any](old map[string]V, key string, value V) map[string]V {
	changed := make(map[string]V, len(old)+1)
	maps.Copy(changed, old)
	changed[key] = value
	return changed
}

func (s *stage) argv(line instructions.ShellDependantCmdLine) []string {
	switch {
	case !line.PrependShell:
		return line.CmdLine
	case len(s.config.Shell) > 0:
		return slices.Concat(s.config.Shell, line.CmdLine)
	}
	return slices.Concat([]string{"/bin/sh", "-c"}, line.CmdLine)
}

// expose records PORT[-PORT][/PROTOCOL].
func (s *stage) expose(words []string) error {
	expanded, err := s.file.expand(strings.Join(words, " "), s.variables())
	if err != nil {
		return err
	}
	exposed := map[string]struct{}{}
	maps.Copy(exposed, s.config.ExposedPorts)
	for word := range strings.FieldsSeq(expanded) {
		ports, protocol, ok := strings.Cut(strings.ToLower(word), "/")
		if !ok {
			protocol = "tcp"
		}
		ports = ports[strings.LastIndexByte(ports, ':')+1:] // the host's address and port mean nothing here
		low, high, ok := strings.Cut(ports, "-")
		if !ok {
			high = low
		}
		first, lowErr := strconv.ParseUint(low, 10, 16)
		last, highErr := strconv.ParseUint(high, 10, 16)
		if lowErr != nil || highErr != nil || last < first {
			return fmt.Errorf("EXPOSE %s: write a port, such as 80 or 53/udp", word)
		}
		for port := first; port <= last; port++ {
			exposed[fmt.Sprintf("%d/%s", port, protocol)] = struct{}{}
		}
	}
	s.config.ExposedPorts = exposed
	return nil
}
