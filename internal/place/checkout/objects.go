package checkout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"paddock/internal/git"
	"paddock/internal/sys/filetree"
)

// withBoxObjects gives git a view of the box's objects beside the host's. Only
// plain object and pack files are linked into it, so no alternate, link or pipe
// that the box laid out is followed. The caller holds the private's lock.
func (p *private) withBoxObjects(ctx context.Context, r repo, do func(g git.Repo, scratch string) error) error {
	stage := filepath.Join(p.dir, "stage")
	if err := filetree.Remove(stage); err != nil {
		return err
	}
	defer filetree.Remove(stage) //nolint:errcheck // the next use removes what is left
	err := filetree.Between(p.boxGit(), stage, func(box, to *filetree.Dir) error { return stageObjects(ctx, box, to) })
	if err == nil {
		err = os.Mkdir(filepath.Join(stage, "info"), 0o700)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(stage, "info", "alternates"), []byte(filepath.Join(r.Common, "objects")+"\n"), 0o600)
	}
	if err != nil {
		return err
	}
	return do(r.bare().WithEnv("GIT_OBJECT_DIRECTORY="+stage, "GIT_NO_LAZY_FETCH=1"), stage)
}

// stageObjects links the plain object and pack files of a Git directory into stage.
func stageObjects(ctx context.Context, gitDir, stage *filetree.Dir) error {
	return gitDir.Each([]string{"objects"}, func(objects *filetree.Dir) error {
		entries, err := objects.Read()
		if err != nil {
			return err
		}
		var folders []string
		for _, entry := range entries {
			if entry.IsDir && (entry.Name == "pack" || (len(entry.Name) == 2 && isHex(entry.Name))) {
				folders = append(folders, entry.Name)
			}
		}
		return objects.Each(folders, func(from *filetree.Dir) error { return stageFolder(ctx, from, stage) })
	})
}

func stageFolder(ctx context.Context, from, stage *filetree.Dir) error {
	to, err := stage.MakeSub(from.Name())
	if err != nil {
		return err
	}
	defer to.Close()
	entries, err := from.Read()
	for _, entry := range entries {
		if kind := filepath.Ext(entry.Name); entry.IsDir || (kind != ".pack" && kind != ".idx" && !isHex(entry.Name)) {
			continue
		}
		if from.Link(entry.Name, to) != nil {
			_ = filetree.Copier{}.Entry(ctx, from, entry.Name, to, entry.Name)
		}
		// Checked here, where the box cannot swap it.
		if stat, _ := to.Stat(entry.Name); !filetree.IsRegular(&stat) {
			err = errors.Join(err, to.Remove(entry.Name))
		}
	}
	return err
}

func lines(items []string, prefix string) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(prefix + item + "\n")
	}
	return text.String()
}

// importObjects brings over the given objects and all that they lead to. Each
// is hashed again and checked on its way in. The host has whatever known leads to.
func (p *private) importObjects(ctx context.Context, r repo, wanted, known []string) error {
	if len(wanted) == 0 {
		return nil
	}
	request := lines(wanted, "") + lines(known, "^")
	err := p.withBoxObjects(ctx, r, func(g git.Repo, scratch string) error {
		if err := p.checkCommits(ctx, r, g, request); err != nil {
			return err
		}
		return r.takeObjects(ctx, g, filepath.Join(scratch, "outgoing"), request, "--local")
	})
	if err == nil {
		_, err = r.bare().Output(ctx, strings.NewReader(request), "rev-list", "--quiet", "--objects", "--stdin")
	}
	if err == nil {
		err = importLargeFiles(p.boxGit(), cmp.Or(r.settings.scratch, r.Common))
	}
	if err != nil {
		return fmt.Errorf("cannot accept the box's Git objects: %w", err)
	}
	return nil
}

// packTo writes a pack of the revisions in request.
func packTo(ctx context.Context, g git.Repo, path, request string, durable bool, options ...string) error {
	pack, err := os.Create(path)
	if err != nil {
		return err
	}
	defer pack.Close()
	var stderr strings.Builder
	packer := g.Command(ctx, append([]string{"pack-objects", "--quiet", "--revs", "--stdout"}, options...)...)
	packer.Stdin, packer.Stdout, packer.Stderr = strings.NewReader(request), pack, &stderr
	if err := packer.Run(); err != nil {
		return fmt.Errorf("%s: %w", strings.TrimSpace(stderr.String()), err)
	} else if durable {
		return pack.Sync()
	}
	return nil
}

// checkCommits looks for unfiltered files among the requested objects of the box, which g sees.
func (p *private) checkCommits(ctx context.Context, r repo, g git.Repo, request string) error {
	if len(r.settings.cleanFilters()) == 0 {
		return nil
	}
	commits, err := g.Output(ctx, strings.NewReader(request), "rev-list", "--stdin")
	if err != nil {
		return err
	}
	introduced, err := g.Introduced(ctx, strings.Fields(string(commits)))
	if err != nil {
		return err
	}
	var blobs []namedBlob
	for _, d := range introduced {
		if d.New.Mode == git.File || d.New.Mode == git.Executable {
			blobs = append(blobs, namedBlob{d.Path, d.New.ID})
		}
	}
	return p.checkNoneFiltered(ctx, r, blobs)
}

// takeObjects stores the requested objects of source, which packs them at path
// with the options. They are checked, and put on disk.
func (r repo) takeObjects(ctx context.Context, source git.Repo, path, request string, options ...string) error {
	// A few objects are stored loose, which compresses them anyway.
	const mostLoose = 100
	if err := packTo(ctx, source.WithConfig("pack.compression=0", "pack.window=0"), path, request, false, options...); err != nil {
		return err
	}
	pack, err := os.Open(path)
	if err != nil {
		return err
	}
	defer pack.Close()
	var header [12]byte
	if _, err := pack.ReadAt(header[:], 0); err != nil {
		return err
	}
	args := []string{"unpack-objects", "-q", "--strict"}
	switch count := binary.BigEndian.Uint32(header[8:]); {
	case count == 0:
		return nil
	case count > mostLoose:
		// A pack is stored as it comes, and git gc never improves on it.
		options = append(options, "--delta-base-offset", "--no-reuse-object")
		if err := packTo(ctx, source, path, request, false, options...); err != nil {
			return err
		}
		args = []string{"index-pack", "--stdin", "--strict"}
	}
	_, err = r.bare().WithConfig("core.fsync=loose-object", "core.fsyncMethod=batch").Output(ctx, pack, args...)
	return err
}

// importLargeFiles copies Git LFS objects whose content fits their name.
func importLargeFiles(fromGitDir, toGitDir string) error {
	return filetree.Walk(fromGitDir, func(box *filetree.Dir) error {
		return eachLoose(box, "lfs/objects", func(dir *filetree.Dir, name string) error {
			if len(name) != 2*sha256.Size || !isHex(name) {
				return nil
			}
			target := filepath.Join(toGitDir, "lfs", "objects", name[:2], name[2:4], name)
			if exists(target) {
				return nil
			}
			return copyIfHashFits(dir, name, target)
		})
	})
}

func copyIfHashFits(dir *filetree.Dir, name, target string) error {
	source, err := dir.OpenFile(name)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	pending, err := os.CreateTemp(filepath.Dir(target), "incoming")
	if err != nil {
		return err
	}
	defer os.Remove(pending.Name())
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(pending, sum), source)
	if err := errors.Join(err, pending.Chmod(0o644), pending.Sync(), pending.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != name {
		return fmt.Errorf("the content of LFS object %s does not fit its name", name)
	}
	return os.Rename(pending.Name(), target)
}
