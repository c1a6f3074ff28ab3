package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"paddock/internal/image"
	"paddock/internal/image/layer"
	"paddock/internal/net/policy"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/capped"
	"paddock/internal/sys/state"
	"paddock/internal/sys/userns"
)

// scriptDir is where a heredoc that names its interpreter is mounted.
const scriptDir = "/dev/pipes/"

func (s *stage) run(ctx context.Context, command *instructions.RunCommand) error {
	line, script := withHeredocs(command.ShellDependantCmdLine)
	process := Command{Argv: s.argv(line), Env: s.variables(), Workdir: s.absolute("."), User: s.config.User}
	if len(process.Argv) == 0 {
		return errors.New("RUN lacks a command")
	}
	mounts, err := s.planMounts(ctx, instructions.GetMounts(command))
	if err != nil {
		return err
	}
	if script != "" {
		mounts.addFile(line.CmdLine[0], []byte(script), "", "755")
	}
	mode := policy.Open
	if instructions.GetNetwork(command) == instructions.NetworkNone {
		mode = policy.None
	}
	// Not as JSON, in which all text that is not UTF-8 looks alike.
	inputs := image.Key(image.Key(process.Argv...), image.Key(process.Env...), process.Workdir, process.User,
		script, string(mode), image.Key(mounts.keys...))
	return s.step(ctx, command, inputs, func(dir, scratch string) error {
		scratch, err := state.RealPath(scratch)
		if err != nil {
			return err
		}
		layers, err := s.store.Fit(ctx, s.layers, s.runner.MaxLayers())
		if err != nil {
			return err
		}
		process.Dir, process.Layers, process.Network = filepath.Join(scratch, "box"), s.store.Dirs(layers), mode
		defer mounts.release()
		if process.Mounts, err = mounts.prepare(ctx, scratch); err != nil {
			return fmt.Errorf("RUN --mount: %w", err)
		}
		process.Env = slices.Concat(s.proxyArgs(), process.Env, mounts.env)
		if err := s.runInBox(ctx, process, dir); err != nil {
			return fmt.Errorf("%s: %w", summary(command), err)
		}
		return nil
	})
}

// runInBox moves what a command wrote to dir, if it succeeded.
func (s *stage) runInBox(ctx context.Context, process Command, dir string) error {
	last := capped.Tail{Limit: 4 << 10}
	process.Output = io.MultiWriter(s.store.Progress.Output, &last)
	status, err := s.runner.Run(ctx, process, func(changes string) error {
		if err := layer.ResetRoot(ctx, changes); err != nil {
			return err
		}
		if err := authority.RemoveFrom(changes); err != nil {
			return err
		}
		return os.Rename(changes, dir)
	})
	if err != nil || status == 0 {
		return err
	}
	err = fmt.Errorf("exit status %d%s", status, lastLines(last.String()))
	if !userns.HasRange() {
		return fmt.Errorf("%w\nif it failed to change a user or an owner: %w", err, userns.ErrNoRange)
	}
	return err
}

// withHeredocs returns a line for the shell, and the script that it names if
// the only heredoc starts with "#!".
func withHeredocs(line instructions.ShellDependantCmdLine) (_ instructions.ShellDependantCmdLine, script string) {
	if len(line.Files) == 0 {
		return line, ""
	}
	text := line.CmdLine[0]
	if only := line.Files[0]; len(line.Files) == 1 && parser.MustParseHeredoc(text) != nil {
		text = only.Data
		if only.Chomp {
			text = parser.ChompHeredocContent(text)
		}
		if strings.HasPrefix(text, "#!") {
			text, script = scriptDir+"script", text
		}
	} else {
		for _, file := range line.Files {
			text += "\n" + file.Data + file.Name
		}
	}
	line.CmdLine = []string{text}
	return line, script
}

// lastLines quotes the end of a command's output for its error.
func lastLines(output string) string {
	const shown = 20
	text := strings.TrimSpace(output)
	if text == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	return "; its last output:\n  | " + strings.Join(lines[max(0, len(lines)-shown):], "\n  | ")
}
