package conformance

import (
	"strings"

	"paddock/internal/driver"
)

// expectStopped runs a script that only a limit keeps from its end. The limit
// may end the whole box, so any way of failing will do.
func (s subject) expectStopped(box driver.Box, text string) {
	s.Helper()
	var output strings.Builder
	_, _ = driver.Run(s.Context(), box, script("echo began; "+text+" && echo ended"), driver.Streams{Out: &output})
	if output.String() != "began\n" {
		s.Fatalf("under the limits %+v, %q printed %q", s.spec.Limits, text, &output)
	}
}

func processLimit(s subject) {
	s.spec.Limits.Pids = 16
	box := s.bootUnlessRefused("pids|resource limits")
	if box == nil {
		return
	}
	s.expect(box, script("for n in 1 2 3 4; do sleep 0.1 & done; wait"), 0, "")
	// A shell exits when it cannot fork.
	s.expectStopped(box, "n=0; while [ $n -lt 200 ]; do sleep 600 >/dev/null 2>&1 & n=$((n+1)); done")
}

func memoryLimit(s subject) {
	s.spec.Limits.Memory = 192 << 20
	box := s.bootUnlessRefused("memory|resource limits")
	if box == nil {
		return
	}
	s.expect(box, script("dd if=/dev/zero of=/dev/null bs=16M count=1"), 0, "")
	if metered, can := box.(driver.Metered); can {
		// A box that cannot be measured reports no limits.
		usage, err := metered.Usage()
		if err != nil || !usage.Limits.IsZero() && usage.Limits.Memory != s.spec.Limits.Memory {
			s.Errorf("the box reports the limits %+v: %v", usage.Limits, err)
		}
	}
	// The pause lets the first line out before the limit may end the box.
	s.expectStopped(box, "sleep 1; dd if=/dev/zero of=/dev/null bs=600M count=1")
}
