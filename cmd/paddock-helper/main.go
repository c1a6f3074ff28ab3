// A build with cgo must look up names as the static one does.
//go:debug netdns=go

// Command paddock-helper does the jobs whose libraries would slow the start of dabs and dim.
package main

import (
	"os"

	"paddock/internal/front/helper"
)

func main() {
	os.Exit(helper.Main(os.Args[1:]))
}
