// Command dim keeps projects and workspaces around a Git host whose protected
// branches move only by review.
package main

import (
	"os"

	"paddock/internal/cli/dim"
)

func main() { os.Exit(dim.Main(os.Args[1:])) }
