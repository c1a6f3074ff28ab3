package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"paddock/internal/image"
	"paddock/internal/image/layer"
	"paddock/internal/sys/state"
)

// Each mount is a copy made for it, under this name in a folder of its own.
// That way a step never sees the host's files, and cannot change them.
const mountedName = "/mounted"

// mounts are the --mount flags of one RUN.
type mounts struct {
	*stage
	keys    []string // what the step's result depends on
	planned []mount
	secrets []*instructions.Mount // read only if the step runs
	env     []string
	locks   []*state.Lock
}

type mount struct {
	target    string
	readOnly  bool
	content   layer.Change
	unchanged func() error
	cache     string // the key under which it lasts, if it does
	exclusive bool
}

func (s *stage) planMounts(ctx context.Context, flags []*instructions.Mount) (*mounts, error) {
	m := &mounts{stage: s}
	for _, flag := range flags {
		m.keys = append(m.keys, image.KeyOf(flag))
		if err := m.plan(ctx, flag); err != nil {
			return nil, fmt.Errorf("RUN --mount=type=%s: %w", flag.Type, err)
		}
	}
	return m, nil
}

func (m *mounts) plan(ctx context.Context, flag *instructions.Mount) error {
	if flag.Type == instructions.MountTypeSecret || flag.Type == instructions.MountTypeCache {
		// What a step made from them is not for another project's build to find.
		m.keys = append(m.keys, m.Context)
	}
	planned := mount{target: m.absolute(flag.Target), readOnly: flag.ReadOnly, content: layer.Change{Dest: mountedName}}
	switch {
	case flag.Type == instructions.MountTypeSecret:
		m.secrets = append(m.secrets, flag)
		m.keys = append(m.keys, strconv.FormatBool(m.Secrets[secretID(flag)] != nil))
		return nil
	case flag.Type == instructions.MountTypeSSH:
		return errors.New("it is not supported: pass a key with type=secret")
	case planned.target == "/":
		return errors.New("it cannot be mounted at /: give it a target, or set WORKDIR first")
	case flag.SizeLimit != 0:
		return errors.New("size is not supported")
	case flag.Type == instructions.MountTypeTmpfs:
		planned.content.Mode = "1777"
	case flag.Type == instructions.MountTypeCache:
		planned.content.Owner, planned.content.Mode = ownerOf(flag), modeOf(flag, "")
		planned.cache = image.Key(m.Context, cmp.Or(flag.CacheID, planned.target), planned.content.Owner, planned.content.Mode)
		planned.exclusive = flag.CacheSharing == instructions.MountSharingLocked || flag.CacheSharing == instructions.MountSharingPrivate
	}
	if flag.Type == instructions.MountTypeBind || flag.From != "" {
		planned.content.Patterns = []string{cmp.Or(flag.Source, ".")}
		in, err := m.input(ctx, flag.From, planned.content.Patterns, layer.Filter{})
		if err != nil {
			return err
		}
		planned.content.From, planned.unchanged = in.source, in.unchanged
		m.keys = append(m.keys, in.key)
	}
	m.planned = append(m.planned, planned)
	return nil
}

func ownerOf(flag *instructions.Mount) string {
	if flag.UID == nil && flag.GID == nil {
		return ""
	}
	return fmt.Sprintf("%d:%d", *cmp.Or(flag.UID, new(uint64)), *cmp.Or(flag.GID, new(uint64)))
}

func modeOf(flag *instructions.Mount, otherwise string) string {
	if flag.Mode == nil {
		return otherwise
	}
	return strconv.FormatUint(*flag.Mode, 8)
}

func secretID(flag *instructions.Mount) string {
	return cmp.Or(flag.CacheID, flag.Source, path.Base(flag.Target))
}

func (m *mounts) addFile(target string, content []byte, owner, mode string) {
	m.planned = append(m.planned, mount{target: target, readOnly: true,
		content: layer.Change{Texts: []layer.Text{{Content: content}}, Dest: mountedName, Owner: owner, Mode: mode}})
}

func (m *mounts) addSecret(flag *instructions.Mount) error {
	id := secretID(flag)
	read := m.Secrets[id]
	if read == nil {
		if flag.Required {
			return fmt.Errorf("the secret %q is required: give it under secrets in the recipe's image", id)
		}
		return nil
	}
	value, err := read()
	if err != nil {
		return fmt.Errorf("secret %q: %w", id, err)
	}
	if flag.Env != nil {
		m.env = append(m.env, cmp.Or(*flag.Env, id)+"="+string(value))
	}
	if flag.Env == nil || flag.Target != "" {
		m.addFile(m.absolute(cmp.Or(flag.Target, "/run/secrets/"+path.Base(id))), value, ownerOf(flag), modeOf(flag, "400"))
	}
	return nil
}

// prepare makes what is to be mounted. The caller must call release.
func (m *mounts) prepare(ctx context.Context, scratch string) (prepared []Mount, err error) {
	for _, flag := range m.secrets {
		if err := m.addSecret(flag); err != nil {
			return nil, err
		}
	}
	// In one order, so that two builds never wait for each other's caches.
	slices.SortStableFunc(m.planned, func(a, b mount) int { return cmp.Compare(a.cache, b.cache) })
	for i, planned := range m.planned {
		create := func(dir string) error {
			planned.content.Dir = dir
			err := planned.content.Apply(ctx)
			if err == nil && planned.unchanged != nil {
				err = planned.unchanged()
			}
			return err
		}
		dir := filepath.Join(scratch, "mount"+strconv.Itoa(i))
		if planned.cache == "" {
			err = create(dir)
		} else {
			dir, err = m.cache(ctx, i, create)
		}
		if err != nil {
			return nil, err
		}
		prepared = append(prepared, Mount{Source: dir + mountedName, Target: m.behindLinks(planned.target), ReadOnly: planned.readOnly})
	}
	return prepared, nil
}

func (m *mounts) cache(ctx context.Context, i int, create func(dir string) error) (string, error) {
	planned := m.planned[i]
	alreadyLocked := slices.ContainsFunc(m.planned[:i], func(other mount) bool { return other.exclusive && other.cache == planned.cache })
	if planned.exclusive && !alreadyLocked {
		lock, err := m.store.Lock(ctx, planned.cache, "a step with the same cache")
		if err != nil {
			return "", err
		}
		m.locks = append(m.locks, lock)
	}
	dir, err := m.store.Cache(ctx, planned.cache, create)
	if err != nil {
		return "", err
	}
	return state.RealPath(dir)
}

// behindLinks follows the image's links in a target, since a mount point that
// the driver has to make behind one would stay in the layer.
func (m *mounts) behindLinks(target string) string {
	view, err := layer.Open(m.store.Dirs(m.layers)...)
	if err != nil {
		return target
	}
	defer view.Close()
	node, _, err := view.Resolve(target)
	if err != nil {
		return target
	}
	return path.Join("/", node.Path)
}

func (m *mounts) release() {
	for _, lock := range m.locks {
		lock.Unlock()
	}
}
