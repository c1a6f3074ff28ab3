package web

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"paddock/internal/change"
	"paddock/internal/change/dependency"
	"paddock/internal/git"
	"paddock/internal/sys/refusal"
)

// A view is one way to read a snapshot: whole, since the last look, or a commit at a time.
type view struct {
	set     *change.Set
	remarks []string
	step    *step
}

type step struct {
	Author  Line      `json:"author"`
	Time    time.Time `json:"time"`
	Message Text      `json:"message"`
}

// view takes no name, "uncommitted", "commit:ID" or "since:LOOK".
func (s *snapshot) view(ctx context.Context, name string) (*view, error) {
	if name == "" {
		return &view{set: s.Set}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if made := s.views[name]; made != nil {
		return made, nil
	}
	v := new(view)
	var err error
	switch kind, id, _ := strings.Cut(name, ":"); kind {
	case "uncommitted":
		v.set, err = s.Set.UncommittedPart(ctx)
	case "since":
		v.set, v.remarks, err = s.Since(ctx, id)
	case "commit":
		v, err = viewOfCommit(ctx, s.Set, id)
	default:
		err = refusal.NotFound("there is no view %q", name)
	}
	if err != nil {
		return nil, err
	}
	s.views[name] = v
	return v, nil
}

func viewOfCommit(ctx context.Context, set *change.Set, id string) (*view, error) {
	commit, err := set.Step(ctx, id)
	v := &view{set: commit.Set, step: &step{Line(commit.Author), commit.Time, Text(commit.Message)}}
	if commit.IsMerge {
		v.remarks = []string{"This is a merge, and is compared with its first parent."}
	}
	return v, err
}

// inView calls use with the view that a request names.
func (p *Page) inView(r *http.Request, use func(*view) error) error {
	s, err := p.snapshotOf(r.Context(), r.FormValue("id"), r.FormValue("version"))
	if err != nil {
		return err
	}
	defer s.release()
	v, err := s.view(r.Context(), r.FormValue("view"))
	if err != nil {
		return err
	}
	return use(v)
}

func answerInView[T any](p *Page, serve func(*http.Request, *view) (T, error)) http.HandlerFunc {
	return answer(func(r *http.Request) (result T, err error) {
		err = p.inView(r, func(v *view) (err error) {
			result, err = serve(r, v)
			return err
		})
		return result, err
	})
}

// sendInView is for an answer about one file that is not JSON.
func (p *Page) sendInView(send func(http.ResponseWriter, *http.Request, *change.Set, change.File) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := p.inView(r, func(v *view) error {
			files, err := v.files(r)
			if err != nil {
				return err
			}
			return send(w, r, v.set, files[0])
		})
		if err != nil {
			sendError(w, err)
		}
	}
}

// files returns those that a request names, at least one. They go by number, as a name need not be text.
func (v *view) files(r *http.Request) ([]change.File, error) {
	var files []change.File
	for word := range strings.SplitSeq(r.FormValue("files"), ",") {
		i, err := strconv.Atoi(word)
		if err != nil || i < 0 || i >= len(v.set.Files) {
			return nil, refusal.NotFound("this change has no file %q", word)
		}
		if files = append(files, v.set.Files[i]); len(files) > mostFilesAtOnce {
			return nil, refusal.New("ask for at most %d files at once", mostFilesAtOnce)
		}
	}
	return files, nil
}

type viewContents struct {
	Files []file `json:"files"`
	// Patches are those of the first few files.
	Patches []patch `json:"patches"`
	Remarks []Line  `json:"remarks"`
	Commit  *step   `json:"commit,omitempty"`
}

type file struct {
	Path        Line   `json:"path"`
	OldPath     Line   `json:"oldPath,omitempty"`
	Status      string `json:"status"`
	Mode        string `json:"mode,omitempty"`
	Added       int    `json:"added"`
	Deleted     int    `json:"deleted"`
	IsBinary    bool   `json:"isBinary,omitempty"`
	IsImage     bool   `json:"isImage,omitempty"`
	TooLarge    int64  `json:"tooLarge,omitempty"`
	Risk        Line   `json:"risk,omitempty"`
	Fingerprint string `json:"fingerprint"`
	// Old and New name its content on each side that it has.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
}

func describeView(r *http.Request, v *view) (c viewContents, err error) {
	c = viewContents{Files: make([]file, len(v.set.Files)), Remarks: Lines(v.remarks), Commit: v.step}
	for i, f := range v.set.Files {
		c.Files[i] = describeFile(f)
	}
	c.Patches, err = firstScreen(r.Context(), v.set)
	return c, err
}

func describeFile(f change.File) file {
	const blobDigits = 16
	described := file{
		Path: Line(f.Path), OldPath: Line(f.OldPath), Status: f.Status, Mode: f.Mode, Added: f.Added, Deleted: f.Deleted,
		IsBinary: f.Binary, TooLarge: f.TooLarge, Risk: Line(f.Risk), Fingerprint: f.Fingerprint(),
	}
	before, after := f.Entries()
	if before.Mode != git.Absent {
		described.Old = before.ID[:blobDigits]
	}
	if after.Mode != git.Absent {
		described.New = after.ID[:blobDigits]
	}
	if described.Old != "" && described.New != "" && before.Mode != after.Mode {
		described.Mode = fmt.Sprintf("%o → %o, %s", before.Mode, after.Mode, f.Mode)
	}
	described.IsImage = imageType(path.Ext(f.Path)) != "" && f.TooLarge == 0 && (before.Mode.IsFile() || after.Mode.IsFile())
	return described
}

type dependencyFile struct {
	Path     Line           `json:"path"`
	IsUnread bool           `json:"isUnread"`
	Packages []packageMoved `json:"packages"`
}

type packageMoved struct {
	Name   Line `json:"name"`
	Before Line `json:"before"`
	After  Line `json:"after"`
}

func dependenciesOf(r *http.Request, v *view) ([]dependencyFile, error) {
	changed, err := dependency.Changed(r.Context(), v.set)
	files := make([]dependencyFile, len(changed))
	for i, f := range changed {
		files[i] = dependencyFile{Path: Line(f.Path), IsUnread: f.IsUnread, Packages: []packageMoved{}}
		for _, p := range f.Packages {
			files[i].Packages = append(files[i].Packages, packageMoved{Line(p.Name), Line(p.Before), Line(p.After)})
		}
	}
	return files, err
}
