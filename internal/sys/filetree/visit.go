package filetree

// WalkBelow is Walk for a folder that is reached from root without following a link.
func WalkBelow(root, path string, visit func(*Dir) error) error {
	return Walk(root, func(top *Dir) error { return top.In(path, visit) })
}

// In opens a folder below d for as long as visit runs.
func (d *Dir) In(path string, visit func(*Dir) error) error {
	sub, err := d.Sub(path)
	if err != nil {
		return err
	}
	defer sub.Close()
	return visit(sub)
}

// List returns the entries of a folder below d.
func (d *Dir) List(path string) (entries []Entry, err error) {
	err = d.In(path, func(sub *Dir) error {
		entries, err = sub.Read()
		return err
	})
	return entries, err
}

// ReadBelow reads a plain file that is reached from root without following a link.
func ReadBelow(root, path string, limit int64) (data []byte, err error) {
	err = Walk(root, func(top *Dir) error {
		data, _, err = top.ReadFile(path, limit)
		return err
	})
	return data, err
}
