package web

import (
	"context"
	"slices"
	"time"

	"paddock/internal/change"
	"paddock/internal/sys/refusal"
)

// A Source is what the page is served over: the tasks of dabs, or the reviews of dim.
// Its texts need not be safe to print. Words between backticks in its messages are shown as code.
type Source interface {
	Words() Words
	// List returns the changes that are under way or, with all, every one.
	List(ctx context.Context, all bool) ([]Entry, error)
	// Open returns a change as it is now. An ID is also the change's path on the page.
	Open(ctx context.Context, id string) (*Change, error)
	// Log returns what a check has printed so far, given its Check.Log.
	Log(ctx context.Context, id, log string) (string, error)
	// Act does what one of the change's Offers said, and returns a sentence on the outcome.
	// It must refuse if the change is no longer what was shown.
	Act(ctx context.Context, id string, action Action) (string, error)
}

// Words are what a Source calls things.
type Words struct {
	Program string `json:"program"`
	Command string `json:"command"` // that prints the link
	Plural  string `json:"plural"`
	// Some and All name the two lists.
	Some string `json:"some"`
	All  string `json:"all"`
	// Empty is shown in place of an empty list.
	Empty string `json:"empty"`
}

// A Tone decides the colour of a Tag, a Check or an Offer.
type Tone string

const (
	Plain Tone = "plain"
	Good  Tone = "good"
	Bad   Tone = "bad"
	Warn  Tone = "warn"
	Busy  Tone = "busy"
	Ended Tone = "ended"
)

// A Tag is a short fact, such as a status.
type Tag struct {
	Text Line `json:"text"`
	Tone Tone `json:"tone"`
}

// NewTag makes a Tag.
func NewTag(tone Tone, text string) Tag { return Tag{Line(text), tone} }

// An Entry is a change in the list.
type Entry struct {
	ID    string `json:"id"`
	Title Line   `json:"title"`
	// Detail says where it comes from and goes to.
	Detail Line `json:"detail"`
	State  Tag  `json:"state"`
	// Tags tell of checks, conflicts and unread replies.
	Tags []Tag `json:"tags"`
	// Needs says what the person should do. It is empty while the turn is someone else's.
	Needs    Line      `json:"needs"`
	IsOver   bool      `json:"isOver"`
	Activity time.Time `json:"activity"`
	// Attempts are the IDs of the changes that were started together with this one, itself included.
	Attempts []string `json:"attempts"`
}

// Shown names exactly what a person had before them. A Source fills in what it needs.
type Shown struct {
	Commit string `json:"commit"`
	Base   string `json:"base"`
	Tree   string `json:"tree"`
}

// A Change is one at one moment, with all that a person needs to judge it.
type Change struct {
	Status
	Set *change.Set
	// Since describes what is new after the given Status.Look, with remarks on that.
	Since func(ctx context.Context, look string) (*change.Set, []string, error)
	// DraftFile keeps what the person has typed and not sent. No box may read it.
	DraftFile string
	// Close frees what Set stands on. It may be nil.
	Close func()
}

// Status is the part of a Change that the page keeps up to date by itself.
type Status struct {
	Entry
	Shown Shown `json:"shown"`
	// Label is a short name for Shown, such as the start of the commit's ID.
	Label string `json:"label"`
	// Created tells this change from an earlier one with the same ID.
	Created time.Time `json:"created"`
	// Look names the person's last look, if there was one.
	Look     string    `json:"look"`
	Checks   []Check   `json:"checks"`
	Warnings []Line    `json:"warnings"`
	Hosts    []Host    `json:"hosts"`
	Messages []Message `json:"messages"`
	Offers   []Offer   `json:"offers"`
	// NoHosts says why there are no Hosts. Without it, the page leaves them out altogether.
	NoHosts Line `json:"noHosts"`
}

// A Check is one condition for landing.
type Check struct {
	Name   Line `json:"name"`
	State  Tag  `json:"state"`
	Detail Line `json:"detail"`
	// Log is what to ask Source.Log for, or empty if there is none.
	Log string `json:"log"`
}

// A Host is an address that the box has tried to reach.
type Host struct {
	Address  Line  `json:"address"`
	IsDenied bool  `json:"isDenied"`
	Count    int64 `json:"count"`
}

// A Message is one entry of the conversation.
type Message struct {
	Author Line      `json:"author"`
	Time   time.Time `json:"time"`
	Did    Tag       `json:"did"`
	// Label is that of the version it was about.
	Label    string       `json:"label"`
	Body     Text         `json:"body"`
	Comments LineComments `json:"comments"`
}

// An Offer is a button. A Source gives the same ones in the same order for as long as a
// change is under way, and disables some, so that none slides under the pointer.
type Offer struct {
	Name  string `json:"name"`
	Label string `json:"label"`
	Tone  Tone   `json:"tone"`
	// Lands puts it in the bar at the top. The others are beside the typed text.
	Lands bool `json:"lands"`
	// Sends says that the typed text and the line comments go with it, and NeedsText that there must be some.
	Sends     bool `json:"sends"`
	NeedsText bool `json:"needsText"`
	// Disabled says why it cannot be done now.
	Disabled Line `json:"disabled"`
	// Question is asked first, along with the Options.
	Question Line     `json:"question"`
	Options  []Option `json:"options"`
}

// An Option is a box to tick before an action.
type Option struct {
	Name  string `json:"name"`
	Label Line   `json:"label"`
	// IsRequired says that the action is refused without it.
	IsRequired bool `json:"isRequired"`
}

// An Action is an Offer that the person took.
type Action struct {
	Name     string               `json:"name"`
	Shown    Shown                `json:"shown"`
	Body     string               `json:"body"`
	Comments []change.LineComment `json:"comments"`
	Options  []string             `json:"options"`
	// Version and Label are those of the Set and the Status that were drawn.
	Version string `json:"version"`
	Label   string `json:"label"`
}

// Has reports whether an Option was ticked.
func (a Action) Has(option string) bool { return slices.Contains(a.Options, option) }

// Moved is the refusal of an action that came too late.
func (a Action) Moved() error {
	return refusal.New("nothing was done: this has changed since you were shown `%s`, so read the new version first", a.Label)
}
