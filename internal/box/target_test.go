package box

import "testing"

func TestLocalDriverCanRunOnItsSystem(t *testing.T) {
	for system, want := range map[string]string{"linux": "native", "darwin": "docker"} {
		if got := LocalDriver(system); got != want {
			t.Errorf("local on %s is %s, not %s", system, got, want)
		}
	}
}
