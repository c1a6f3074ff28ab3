//go:build linux

package guest

import (
	"fmt"

	"golang.org/x/sys/unix"

	"paddock/internal/guest/mediator"
	"paddock/internal/guest/rootfs"
)

// confineThread limits the calling thread, and so every process that it starts.
// It leaves no_new_privs off, so that su and sudo work within the box.
func (s *server) confineThread() error {
	if err := enterOwnGroups(s.config.Limits); err != nil {
		return err
	}
	if err := limitCapabilities(); err != nil {
		return err
	}
	// Loading the filter needs a capability, so those go last.
	if err := s.mediator.LoadFilter(); err != nil {
		return err
	}
	return shedCapabilities()
}

// dropCapabilities confines a thread in a container, which has its engine's filter.
func dropCapabilities() error {
	if err := limitCapabilities(); err != nil {
		return err
	}
	return shedCapabilities()
}

func limitCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		if mediator.KeptCapabilities&(1<<capability) != 0 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err == unix.EINVAL {
			break // past the kernel's last
		} else if err != nil {
			return rootfs.PrivilegeError{Err: fmt.Errorf("drop capabilities: %w", err)}
		}
	}
	return nil
}

func shedCapabilities() error {
	// An empty inheritable set also empties the ambient one.
	sets := [2]unix.CapUserData{{Effective: mediator.KeptCapabilities, Permitted: mediator.KeptCapabilities}}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}
