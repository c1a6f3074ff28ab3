package dabs

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/front/command"
)

func (a *app) cpCommand() *cobra.Command {
	cmd := a.command("cp <source> <destination>", "Copy files into or out of a live box", func(args []string) error { return a.cp(args[0], args[1]) })
	cmd.Long = "One side is <node>:<path>, relative to the box's workdir. Folders are copied whole,\n" +
		"into the destination if that is a folder; folder/. means only the contents."
	cmd.Example = "  dabs cp dev:/tmp/report.txt .\n  dabs cp ./fixtures dev:/tmp"
	return cmd
}

// splitBoxPath reads node:path. A slash before the colon makes it a host path.
func splitBoxPath(argument string) (handle, path string, inBox bool) {
	handle, path, inBox = strings.Cut(argument, ":")
	return handle, cmp.Or(path, "."), inBox && !strings.Contains(handle, "/")
}

func (a *app) cp(source, destination string) error {
	fromHandle, fromPath, out := splitBoxPath(source)
	toHandle, toPath, in := splitBoxPath(destination)
	if out == in || source == "" || destination == "" {
		return command.Usagef("exactly one side must be <node>:<path>; start a host path that has a colon with ./")
	}
	handle := toHandle
	if out {
		handle = fromHandle
	}
	live, err := a.engine.Boxes.Find(handle)
	if err != nil {
		return err
	}
	if out {
		err = live.CopyOut(fromPath, destination)
	} else {
		err = live.CopyIn(source, toPath)
	}
	if err != nil {
		return fmt.Errorf("copy %s to %s: %w", source, destination, err)
	}
	return nil
}
