package filetree

// A Change is something that happened to an entry of a watched folder.
type Change struct {
	// Watch is what Add returned for the folder.
	Watch int
	Name  string
	IsDir bool
	// Ended says that the folder is gone, and its watch too.
	Ended bool
	// Lost says that changes in any folder may have been dropped.
	Lost bool
}
