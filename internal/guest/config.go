//go:build linux

package guest

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"paddock/internal/guest/accounts"
	"paddock/internal/guest/rootfs"
	"paddock/internal/net/policy"
	"paddock/internal/sys/authority"
	"paddock/internal/sys/cgroup"
	"paddock/internal/sys/locale"
	"paddock/internal/sys/userns"
	"paddock/internal/sys/wire"
)

// A Config is the first message to init. It comes with open files: the lock file,
// the listener and, if init is in namespaces of our making, the archive of certificates.
//
// Up to two empty messages follow. In our namespaces, the first tells init that its
// IDs are mapped. The last tells it that the box is detached, and may outlive the sender.
type Config struct {
	rootfs.Layout
	Hostname  string
	Network   policy.Policy
	Env       []wire.Text
	HomeFiles bool // write the files that the function HomeFiles lists
	Account   accounts.Account
	HasRange  bool // the box has more IDs than its user's
	Exact     bool // add nothing to the image, as a build needs
	Limits    Limits
	Nested    NestedEngine
	// UsersFolders are the writable binds that are the user's own folders. Their sources stay the host's paths.
	UsersFolders []rootfs.Bind
	ByRoot       bool // the invoking user is root
	// DedicatedIDs says that init starts as the machine's root, and must change to the box's IDs.
	DedicatedIDs bool

	// These change the trust stores in the finished root: files that are ready, and a request to work out more.
	TrustFiles   []rootfs.Entry     `json:",omitempty"`
	TrustRequest *authority.Request `json:",omitempty"`

	// In a container only init can see the image, so it looks up the User by itself.
	User string `json:",omitempty"`
	// Inodes has, for a container, that of each bind's source, or 0 if it is not to be checked.
	Inodes []uint64 `json:",omitempty"`

	FitsLocale bool          // commands get only locales that the box has
	Zones      []locale.Zone // time zones whose data the box is to have
}

// A bootResult is init's answer to the configuration. If it has a Message, it is an error.
type bootResult struct {
	Message string
	Errno   syscall.Errno // of a rootfs.PrivilegeError, for userns.Explain
}

func (r bootResult) Error() string { return r.Message }
func (r bootResult) Unwrap() error { return r.Errno }

func bootFailure(err error) bootResult {
	result := bootResult{Message: err.Error()}
	if cause, found := errors.AsType[rootfs.PrivilegeError](err); found {
		errors.As(cause.Err, &result.Errno)
	}
	return result
}

// expectMessages is for both ends to call while the box is being built.
func expectMessages() {
	wire.Expect[bootResult]()
	wire.Expect[request]()
	wire.Expect[reply]()
}

// Limits are what init needs to know of a box's limits.
type Limits struct {
	Given cgroup.Limits
	// Defaults are the ceilings that control groups enforce where no limit is given.
	Defaults cgroup.Limits
	// Processes is the ceiling that init enforces where no control group does.
	Processes int64
}

// HasGroups reports whether the box has control groups of its own.
func (p Limits) HasGroups() bool { return !p.Given.Or(p.Defaults).IsZero() }

// ReceiveBoot waits until init has set the box up, and returns a listener for each
// of the configuration's sockets, and then the network's files.
func ReceiveBoot(init *wire.Conn) ([]*os.File, error) {
	expectMessages()
	result, files, err := wire.Receive[bootResult](init)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the box's init ended during boot: %w", err)
	case result.Errno != 0:
		return nil, userns.Explain(result)
	case result.Message != "":
		return nil, errors.New(result.Message)
	}
	return files, nil
}
