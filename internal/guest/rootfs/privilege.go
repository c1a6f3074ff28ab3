//go:build linux

package rootfs

// A PrivilegeError is the failure of a call that needs power over the box's
// namespaces. The system's rules on those may explain it.
type PrivilegeError struct{ Err error }

func (e PrivilegeError) Error() string { return e.Err.Error() }
