package conformance

import (
	"path/filepath"

	"paddock/internal/driver"
	"paddock/internal/sys/userns"
)

// warmState keeps what two setups wrote, one on top of the other. Each later box
// starts with that, whatever an earlier one has done to its own copy.
func warmState(s subject) {
	s.spec.KeepsChanges, s.spec.GitConfig = true, "[user]\n\tname = setup\n"
	box := s.bootUnlessRefused("`setup`")
	if box == nil {
		return
	}
	s.expect(box, script("mkdir /kept; echo first >/kept/first; echo doomed >/kept/doomed"), 0, "")
	s.keep(box)
	box = s.boot()
	s.expect(box, script("echo second >/kept/second; rm /kept/doomed"), 0, "")
	s.keep(box)

	s.spec.KeepsChanges, s.spec.GitConfig = false, "[user]\n\tname = later\n"
	for range 2 {
		box = s.boot()
		s.expect(box, script("cat /kept/* "+driver.GitConfigPath+"; echo poison >/kept/first"), 0, "first\nsecond\n"+s.spec.GitConfig)
		box.Close()
		s.must(s.driver.Remove(s.spec.Ref))
	}
}

// keep ends a box, and has the subject's later boxes start with what it wrote.
func (s *subject) keep(box driver.Booted) {
	s.Helper()
	keeper, keeps := s.driver.(driver.Keeper)
	if !keeps {
		s.Fatal("the target booted a box whose changes it cannot keep")
	}
	dir := filepath.Join(s.TempDir(), "layer")
	s.Cleanup(func() { s.must(userns.RemoveAll(dir)) })
	box.Close()
	s.must(s.driver.Stop(s.spec.Ref))
	s.must(keeper.KeepChanges(s.Context(), s.spec, dir))
	s.must(s.driver.Remove(s.spec.Ref))
	if has, err := keeper.HasChanges(s.Context(), dir); !has || err != nil {
		s.Fatalf("the target lacks what it has just kept: %v", err)
	}
	s.spec.Image.Warm = []string{dir}
}
