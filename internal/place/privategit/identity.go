package privategit

import (
	"cmp"
	"os"

	"paddock/internal/git"
	"paddock/internal/place/gitrepo"
)

// An Identity is who commits. Either part may be unknown.
type Identity struct{ name, email string }

func identity(s gitrepo.Settings) Identity {
	return Identity{
		cmp.Or(s.Get("user.name"), s.Get("author.name"), os.Getenv("GIT_AUTHOR_NAME")),
		cmp.Or(s.Get("user.email"), s.Get("author.email"), os.Getenv("GIT_AUTHOR_EMAIL"), os.Getenv("EMAIL")),
	}
}

func (i Identity) or(other Identity) Identity {
	return Identity{cmp.Or(i.name, other.name), cmp.Or(i.email, other.email)}
}

// Config is a Git config file with which a box can commit in any repository.
// The box's own name stands in for what is unknown.
func (i Identity) Config(box string) string {
	i = i.or(Identity{"dabs/" + box, box + "@dabs.invalid"})
	return string(git.FormatSettings([]git.Setting{{Key: "user.name", Value: i.name}, {Key: "user.email", Value: i.email}}))
}
