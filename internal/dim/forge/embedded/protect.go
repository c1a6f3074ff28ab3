package embedded

import (
	"context"

	"paddock/internal/dim/forge"
)

// Protect implements forge.Host. There is no way in that the Gate does not judge.
func (*Host) Protect(context.Context, forge.Repo, forge.Rules) error { return nil }
