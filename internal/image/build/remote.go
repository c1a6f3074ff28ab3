package build

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"paddock/internal/image"
	"paddock/internal/image/layer"
)

// The limits of one download, from a URL or from Git.
const (
	largestDownload = 8 << 30
	longestDownload = time.Hour
	longestSilence  = time.Minute
)

var errTooLarge = fmt.Errorf("it is over the limit of %d GiB: fetch it in a RUN step", largestDownload>>30)

// A download is kept as a layer that is in no image, with these two entries.
const (
	downloadedFiles   = "files"
	downloadedVersion = "version" // a text that changes whenever the files do
)

// A remote is a source of ADD that lies on a server.
type remote interface {
	// key stands for all that is asked of the server.
	key() string
	// pinned reports whether a checksum fixes the answer.
	pinned() bool
	// fetch fills the folder files, and returns their version.
	fetch(ctx context.Context, b *builder, files, scratch string) (version string, err error)
	// pattern selects what ADD copies from that folder.
	pattern() string
}

// scpLike matches Git's short form of an SSH address.
func scpLike(source string) bool {
	matched, _ := regexp.MatchString(`^[\w-]+@[\w.-]+:`, source)
	return matched
}

func isRemote(source string) bool {
	return strings.Contains(source, "://") || (strings.Contains(source, "@") && scpLike(source))
}

// parseRemote reads one source of an ADD whose variables are expanded.
func parseRemote(source string, command *instructions.AddCommand) (remote, error) {
	if strings.HasPrefix(source, "ssh://") || !strings.Contains(source, "://") {
		return nil, errors.New("ADD from Git over SSH is not supported, as a build has none of your keys: use the https:// address")
	}
	address, err := url.Parse(source)
	if err != nil {
		return nil, fmt.Errorf("ADD has a source that is no URL: %w", errors.Unwrap(err))
	}
	switch {
	case !slices.Contains([]string{"http", "https", "git"}, address.Scheme):
		return nil, fmt.Errorf("ADD from %s:// is not supported: use http, https or git", address.Scheme)
	case address.Hostname() == "":
		return nil, fmt.Errorf("ADD %s names no host", address.Redacted())
	case address.Scheme == "git" || strings.HasSuffix(address.Path, ".git"):
		return parseRepository(address, command)
	}
	return parseWebFile(address, command.Checksum)
}

// add follows an ADD. Each source on a server is a step of its own.
func (s *stage) add(ctx context.Context, command *instructions.AddCommand) error {
	change := s.change(command.SourcesAndDest, command.Chown, command.Chmod)
	change.From.Filter.Exclude = command.ExcludePatterns
	change.Extract = command.Unpack == nil || *command.Unpack
	hasRemote := slices.ContainsFunc(command.SourcePaths, isRemote)
	if command.Checksum != "" && (!hasRemote || len(command.SourcePaths) > 1) {
		return errors.New("ADD --checksum takes one source, which is a URL or a Git repository")
	}
	if !hasRemote {
		return s.copy(ctx, command, "", change)
	}
	for _, source := range command.SourcePaths {
		one := change
		one.Patterns, one.Texts = []string{source}, nil
		var err error
		if isRemote(source) {
			err = s.addRemote(ctx, command, source, one)
		} else {
			err = s.copy(ctx, command, "", one)
		}
		if err != nil {
			return err
		}
	}
	if len(change.Texts) == 0 {
		return nil
	}
	change.Patterns = nil
	return s.copy(ctx, command, "", change)
}

func (s *stage) addRemote(ctx context.Context, command *instructions.AddCommand, source string, change layer.Change) error {
	from, err := parseRemote(source, command)
	if err != nil || s.rehearsing {
		return err
	}
	dir, err := s.download(ctx, command, from)
	if err != nil {
		return fmt.Errorf("%s: %w", summary(command), err)
	}
	version, err := os.ReadFile(filepath.Join(dir, downloadedVersion))
	if err != nil {
		return err
	}
	change.Patterns = []string{from.pattern()}
	// Unlike a file of the context, a download is unpacked only when that is asked for.
	change.Extract = command.Unpack != nil && *command.Unpack
	in := input{
		source: layer.Source{Dirs: []string{filepath.Join(dir, downloadedFiles)}, Filter: change.From.Filter},
		// Not the layer's ID: a new download of the same files keeps the later steps.
		key:       image.Key(from.key(), string(version)),
		unchanged: func() error { return nil },
	}
	return s.copyFrom(ctx, command, in, change)
}

// download returns the folder that holds a remote's files. Like a base image,
// they are fetched once, so that a boot needs no network.
func (s *stage) download(ctx context.Context, command instructions.Command, from remote) (string, error) {
	again := s.NoCache || (s.Pull && !from.pinned())
	id, err := s.store.Step(ctx, image.Key("download", from.key()), again, func(dir, scratch string) error {
		if err := s.begin(ctx, command, "fetching for "); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, longestDownload, errors.New("it took longer than the limit of an hour"))
		defer cancel()
		files := filepath.Join(dir, downloadedFiles)
		if err := os.MkdirAll(files, 0o755); err != nil {
			return err
		}
		version, err := from.fetch(ctx, s.builder, files, scratch)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(dir, downloadedVersion), []byte(version), 0o644)
	})
	return s.store.Dirs([]string{id})[0], err
}
