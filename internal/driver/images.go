package driver

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the bundled Dockerfile
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/accounts"
	"paddock/internal/image"
	"paddock/internal/image/build"
	"paddock/internal/image/origin"
	"paddock/internal/sys/state"
)

// Images is the part of a Target that pulls, builds and imports what its boxes boot.
type Images interface {
	// BuildImage brings an image up to date, and returns once that is on disk.
	BuildImage(ctx context.Context, request ImageRequest) (image.Image, error)
	// OpenImage makes an image ready to boot. The caller must close it.
	OpenImage(ctx context.Context, request ImageRequest) (BootImage, error)
}

// An ImageSource has one of its pointers set, or none for the bundled shell image.
type ImageSource struct {
	Staged    *image.Image
	Reference *origin.Reference
	Build     *build.Request
	// NeedsConfig says that the caller must see the image's own settings, so
	// a target cannot leave the pull to another machine.
	NeedsConfig bool
}

func (s ImageSource) IsShell() bool { return s.Staged == nil && s.Reference == nil && s.Build == nil }

// An ImageRequest asks a target for an image.
type ImageRequest struct {
	ImageSource
	StateDir string // ~/.dabs
	Progress image.Progress
	Pull     bool // ask registries for newer images
	NoCache  bool // run every step of a build again
	// Extend, if set, gives a further build on top of the source's image, whose settings it is told.
	// Its Dockerfile starts from build.BaseArg, and its context never changes.
	Extend func(base image.Config) (build.Request, error)
}

// A BootImage is a root filesystem with the settings that it brings. It is safe
// from a prune until it is closed, and from then on if a box holds it.
type BootImage struct {
	Root   Image
	Name   string
	Config image.Config
	// OpaqueUsers says that the target sets up the box's user by itself, so the
	// user's home cannot be known here.
	OpaqueUsers bool

	// Store is open if the image's layers are in it, and LayerIDs are those.
	Store    *image.Store
	LayerIDs []string
}

// Close lets a prune take the image, unless a box holds it.
func (i BootImage) Close() {
	if i.Store != nil {
		i.Store.Close()
	}
}

// Hold keeps the image for as long as a box's folder exists.
func (i BootImage) Hold(ref Ref) error {
	if i.Store == nil {
		return nil
	}
	node := filepath.Dir(ref.Dir)
	return i.Store.Hold(filepath.Dir(node), filepath.Base(node), filepath.Base(ref.Dir), i.LayerIDs)
}

// HomeOf returns the home that a user, given as in a Spec, has in a box of the image.
func (i BootImage) HomeOf(user string) (string, error) {
	name, _, _ := strings.Cut(user, ":") // the group has no say in it
	files := accounts.Files{Passwd: accounts.ReadLayered(i.Root.Layers, "etc/passwd")}
	account, err := files.With(name).Find(name)
	return account.Home, err
}

// ShellImage is the name of the bundled image.
const ShellImage = "shell"

// ShellDockerfile makes the bundled image wherever that cannot be the host's own system.
//
//go:embed shell.Dockerfile
var ShellDockerfile string

// ShellBuild writes ShellDockerfile into a context of its own, and returns the build of it.
func ShellBuild(stateDir string) (*build.Request, error) {
	dir := filepath.Join(stateDir, "bundled", ShellImage)
	request := &build.Request{Name: ShellImage, Dockerfile: filepath.Join(dir, "Dockerfile"), Context: dir}
	return request, state.WriteFile(request.Dockerfile, []byte(ShellDockerfile))
}

// LayerKey changes whenever a layer's files do. A layer in the image store is only
// ever replaced whole, so its top folder is enough; a staged root may have been edited.
func LayerKey(dir string) string {
	inStore := len(filepath.Base(filepath.Dir(dir))) == 2*sha256.Size
	sum := sha256.New()
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat unix.Stat_t
		_ = unix.Lstat(path, &stat)
		fmt.Fprintln(sum, path, stat.Ino, stat.Size, stat.Ctim.Nano())
		if inStore {
			return fs.SkipAll
		}
		return nil
	})
	return fmt.Sprintf("%x", sum.Sum(nil))
}
