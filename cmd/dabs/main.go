// Command dabs runs throwaway boxes from recipes.
package main

import (
	"os"

	"paddock/internal/box"
	"paddock/internal/front/dabs"
	"paddock/internal/sys/userns"
)

func main() {
	userns.Become(box.Roles()...)
	os.Exit(dabs.Main(os.Args[1:]))
}
