package build

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"paddock/internal/image"
	"paddock/internal/image/layer"
)

func (s *stage) change(files instructions.SourcesAndDest, owner, mode string) layer.Change {
	change := layer.Change{Patterns: files.SourcePaths, Dest: s.absolute(files.DestPath), Owner: owner, Mode: mode}
	if strings.HasSuffix(files.DestPath, "/") || path.Base(files.DestPath) == "." {
		change.Dest += "/"
	}
	for _, heredoc := range files.SourceContents {
		change.Texts = append(change.Texts, layer.Text{Name: heredoc.Path, Content: []byte(heredoc.Data)})
	}
	return change
}

// An input is files that a step reads.
type input struct {
	source layer.Source
	key    string
	// unchanged fails if the files are no longer what the key says.
	unchanged func() error
}

// input finds files in a stage, an image or, without from, the context.
func (s *stage) input(ctx context.Context, from string, patterns []string, filter layer.Filter) (input, error) {
	in := input{source: layer.Source{Filter: filter}, unchanged: func() error { return nil }}
	if from != "" {
		layers, key, err := s.layersOf(ctx, from)
		in.source.Dirs, in.key = s.store.Dirs(layers), key
		return in, err
	}
	if len(patterns) == 0 || s.rehearsing {
		return in, nil
	}
	var err error
	if in.source, err = s.context(); err != nil {
		return in, err
	}
	in.source.Filter = filter
	in.key, err = s.digest(ctx, in.source, patterns)
	in.unchanged = func() error {
		now, err := s.digest(ctx, in.source, patterns)
		if err == nil && now != in.key {
			err = errChanged
		}
		return err
	}
	return in, err
}

func (s *stage) copy(ctx context.Context, command instructions.Command, from string, change layer.Change) error {
	if strings.Contains(from, "$") {
		return fmt.Errorf("COPY --from=%s cannot use a variable: name that image in a FROM line of its own", from)
	}
	in, err := s.input(ctx, from, change.Patterns, change.From.Filter)
	if err != nil {
		return fmt.Errorf("%s: %w", summary(command), err)
	}
	return s.copyFrom(ctx, command, in, change)
}

func (s *stage) copyFrom(ctx context.Context, command instructions.Command, in input, change layer.Change) error {
	return s.step(ctx, command, image.Key(image.KeyOf(change), in.key), func(dir, _ string) error {
		change.Dir, change.Below, change.From = dir, s.store.Dirs(s.layers), in.source
		if err := change.Apply(ctx); err != nil {
			return fmt.Errorf("%s: %w", summary(command), err)
		}
		return in.unchanged()
	})
}
