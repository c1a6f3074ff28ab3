package dabs

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) cpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cp <source> <destination>",
		Short: "Copy files into or out of a live box",
		Long: "One side is <node>:<path>, relative to the box's workdir. Folders are copied whole,\n" +
			"into the destination if that is a folder; folder/. means only the contents.",
		Example: "  dabs cp dev:/tmp/report.txt .\n  dabs cp ./fixtures dev:/tmp",
		Args:    takes(2, 2),
		RunE:    a.withEngine(func(_ context.Context, args []string) error { return a.cp(args[0], args[1]) }),
	}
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
		return usagef("exactly one side must be <node>:<path>; start a host path that has a colon with ./")
	}
	handle := toHandle
	if out {
		handle = fromHandle
	}
	live, err := a.engine.FindLive(handle)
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
