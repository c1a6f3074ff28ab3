package checkout

import (
	"cmp"
	"os"

	"paddock/internal/git"
)

// An Identity is who commits. Either part may be unknown.
type Identity struct{ name, email string }

func (s settings) identity() Identity {
	return Identity{
		cmp.Or(s.get("user.name"), s.get("author.name"), os.Getenv("GIT_AUTHOR_NAME")),
		cmp.Or(s.get("user.email"), s.get("author.email"), os.Getenv("GIT_AUTHOR_EMAIL"), os.Getenv("EMAIL")),
	}
}

func (i Identity) or(other Identity) Identity {
	return Identity{cmp.Or(i.name, other.name), cmp.Or(i.email, other.email)}
}

// Config is a Git config file with which a box can commit in any repository.
// The box's own name stands in for what is unknown.
func (i Identity) Config(box string) string {
	i = i.or(Identity{"dabs/" + box, box + "@dabs.invalid"})
	return string(git.FormatSettings([]setting{{Key: "user.name", Value: i.name}, {Key: "user.email", Value: i.email}}))
}
