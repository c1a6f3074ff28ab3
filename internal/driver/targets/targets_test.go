package targets

import "testing"

func TestLocalTargetCanRunOnItsSystem(t *testing.T) {
	for system, want := range map[string]string{"linux": "native", "darwin": "docker"} {
		if got := localOn(system).Name(); got != want {
			t.Errorf("local on %s is %s, not %s", system, got, want)
		}
	}
}

func TestEveryBackendIsBuiltIn(t *testing.T) {
	for _, name := range Backends() {
		if _, found := BuiltIn(RecordedName(name)); !found {
			t.Errorf("the backend %s is not a target", name)
		}
	}
}
