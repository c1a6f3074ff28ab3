// Command dabs runs throwaway boxes from recipes.
package main

import (
	"os"

	"paddock/internal/box"
	"paddock/internal/cli/dabs"
	"paddock/internal/userns"
)

func main() {
	userns.Become(box.Roles()...)
	os.Exit(dabs.Main(os.Args[1:]))
}
