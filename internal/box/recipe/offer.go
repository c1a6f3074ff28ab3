package recipe

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"paddock/internal/driver"
	"paddock/internal/image/devcontainer"
	"paddock/internal/place/gitrepo"
	"paddock/internal/sys/filetree"
	"paddock/internal/sys/state"
)

// An Offer is a project's dev container, which its tasks could use in place of the shell image.
type Offer struct {
	Project string // the folder
	File    string // its devcontainer.json
	record  string // where the user's answer is kept
}

// An Answer is what the user has said to an Offer.
type Answer string

// The answers.
const (
	Unanswered Answer = ""
	Accepted   Answer = "accepted"
	Declined   Answer = "declined"
)

type answerRecord struct {
	Version state.Version `json:"version"`
	Project string        `json:"project"`
	Answer  Answer        `json:"answer"`
}

// devContainerIn returns the devcontainer.json of a folder as a relative path, or "".
func devContainerIn(dir string) string {
	for _, file := range []string{".devcontainer/devcontainer.json", ".devcontainer.json"} {
		if filetree.Exists(filepath.Join(dir, file)) {
			return file
		}
	}
	if named := devcontainer.InSubfolders(dir); len(named) == 1 {
		return named[0]
	}
	return ""
}

// Offer is nil if the project has no dev container, or its task block names an image.
func (r *Registry) Offer() *Offer {
	if r.task != nil && r.task.Image != nil {
		return nil
	}
	project, inRepository := gitrepo.Root(r.cwd)
	if !inRepository {
		project = r.cwd
	}
	file := devContainerIn(project)
	if file == "" {
		return nil
	}
	name := fmt.Sprintf("%x.json", sha256.Sum256([]byte(project)))
	return &Offer{Project: project, File: filepath.Join(project, file), record: filepath.Join(filepath.Dir(r.personal), "offers", name)}
}

// TakesOffer reports whether an Offer applies to the recipe. One with an image of its own keeps that.
func (r Recipe) TakesOffer() bool { return r.Image != nil && r.Image.Name == driver.ShellImage }

// Answer returns the kept answer. A damaged record counts as none, so the user is asked again.
func (o *Offer) Answer() Answer {
	record, _ := state.ReadJSON[answerRecord](o.record)
	return record.Answer
}

// Keep remembers an answer.
func (o *Offer) Keep(answer Answer) error {
	return state.WriteJSON(o.record, answerRecord{Project: o.Project, Answer: answer})
}

// Forget takes the answer back.
func (o *Offer) Forget() error { return state.Remove(o.record) }
