// A build with cgo must look up names as the static one does.
//go:debug netdns=go

// Command dim keeps projects and workspaces around a Git host whose protected
// branches move only by review.
package main

import (
	"os"

	"paddock/internal/box"
	"paddock/internal/front/dim"
	"paddock/internal/sys/userns"
	"paddock/internal/task/notify"
)

func main() {
	userns.Become(append(box.Roles(), notify.Role())...)
	os.Exit(dim.Main(os.Args[1:]))
}
