package checkout

// InStep reports whether Sync would find nothing to carry for a box's folder.
func InStep(dir string) bool {
	inStep := true
	_, err := eachPrivate(dir, func(p *private) error {
		stamp := p.stamp()
		inStep = inStep && stamp != "" && stamp == p.Stamp
		return nil
	})
	return inStep && err == nil
}
