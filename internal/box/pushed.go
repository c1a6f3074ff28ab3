package box

import (
	"context"
	"path/filepath"

	"paddock/internal/box/node"
	"paddock/internal/sys/state"
)

// Pushed is what dabs pr last sent of a place's work.
type Pushed struct {
	Version state.Version `json:"version"`
	Remote  string        `json:"remote"`
	Branch  string        `json:"branch"`
	Commit  string        `json:"commit"`
	Tree    string        `json:"tree"`
	// URL is that of the pull request if it IsOpen, and else of the page that would open one. It may be empty.
	URL    string `json:"url"`
	IsOpen bool   `json:"opened"`
}

func pushedPath(place node.Node) string { return filepath.Join(taskDir(place), "pushed.json") }

// LastPush is zero if there was none.
func LastPush(place node.Node) Pushed {
	pushed, _ := state.ReadJSON[Pushed](pushedPath(place)) // without it, a push replaces nothing
	return pushed
}

// RecordPush lets the next push replace this one.
func (l *Launcher) RecordPush(ctx context.Context, place node.Node, pushed Pushed) error {
	return l.whileListed(ctx, place, func() error { return state.WriteJSON(pushedPath(place), pushed) })
}
