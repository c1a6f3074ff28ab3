package harness

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
)

// raceOptions spares each command the second that the detector waits at its exit.
const raceOptions = "atexit_sleep_ms=0"

// isRaceRun reports whether this test was built with -race.
func isRaceRun() bool {
	info, known := debug.ReadBuildInfo()
	return known && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// buildCommand prepares the build of one of Paddock's programs into a folder.
// Under -race, dim gets the detector too, since its controller is what works
// on many requests at once. The detector needs cgo, and boxes need a static dim.
func buildCommand(program, dir string) *exec.Cmd {
	args, cgo := []string{"build", "-o", dir}, "0"
	if program == "dim" && isRaceRun() {
		args = append(args, "-race", "-tags", "netgo,osusergo", "-ldflags", "-linkmode=external -extldflags=-static")
		cgo = "1"
	}
	build := exec.Command("go", append(args, "paddock/cmd/"+program)...)
	build.Env = append(os.Environ(), "CGO_ENABLED="+cgo)
	return build
}

// findRace returns what the detector wrote to a log. A process in the
// background has no exit status for a test to see.
func findRace(log string) error {
	text, _ := os.ReadFile(log) // a controller that never started has none
	if _, report, found := bytes.Cut(text, []byte("WARNING: DATA RACE")); found {
		return fmt.Errorf("data race in %s:%s", log, report)
	}
	return nil
}
