package checkout

// Recall reads a place's site, and where it came from, from its own folder, for
// a node whose record is lost. A copy's site has no branch.
func (s Store) Recall(dir string) (site Site, origin string, ok bool) {
	if c, err := s.OpenCopy(dir); err == nil {
		return Site{Dir: dir, Path: c.Path}, c.Origin, true
	} else if w, err := s.loadWorktree(dir); err == nil {
		return Site{Node: w.Node, Dir: dir, Path: w.Tree, Branch: w.Branch}, w.Origin, true
	}
	return Site{}, "", false
}
