package project

import (
	"context"

	"paddock/internal/git"
)

// Identity returns the host's Git name and email. Either may be empty.
func Identity(ctx context.Context) (name, email string) {
	outside := git.User("/")
	name, _ = outside.Run(ctx, "config", "user.name")
	email, _ = outside.Run(ctx, "config", "user.email")
	return name, email
}
