// Command dabs runs throwaway boxes from recipes.
package main

import (
	"os"

	"paddock/internal/box"
	"paddock/internal/front/dabs"
	"paddock/internal/sys/userns"
	"paddock/internal/task"
)

func main() {
	userns.Become(append(box.Roles(), task.Roles()...)...)
	os.Exit(dabs.Main(os.Args[1:]))
}
