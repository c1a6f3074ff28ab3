// Command paddock-helper does the jobs whose libraries would slow the start of dabs and dim.
package main

import (
	"os"

	"paddock/internal/front/helper"
)

func main() {
	os.Exit(helper.Main(os.Args[1:]))
}
