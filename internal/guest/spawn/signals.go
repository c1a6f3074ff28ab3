//go:build linux

package spawn

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// ResetSignals restores the default actions. The kernel then drops whatever
// the box sends to its process 1, and commands inherit no ignored signal.
// SIGTERM is ignored instead, for AwaitTermination; each command gets it back.
func ResetSignals() {
	const everyThread = 33
	const ignore = 1
	for signal := uintptr(1); signal <= 64; signal++ {
		if signal == uintptr(unix.SIGURG) || signal == everyThread { // the Go runtime's
			continue
		}
		var action signalAction
		if signal == uintptr(unix.SIGTERM) {
			action[0] = ignore
		}
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, signal, uintptr(unsafe.Pointer(&action)), 0, signalSetSize, 0, 0)
	}
}

// A signalAction is the kernel's struct sigaction, which starts with the handler. Zero is the default action.
type signalAction [4]uint64

// signalInfo is the start of the kernel's siginfo_t, with room for the rest.
type signalInfo struct {
	signal, errno, code, _ int32
	senderPID              int32 // zero for a sender outside the box
	_                      [27]int32
}

// AwaitTermination returns when a process outside the box sends SIGTERM. Go's
// handlers do not tell who sent a signal, so this waits for it by a system call.
// It must run on the main thread, which the kernel tries first, after ResetSignals.
func AwaitTermination() {
	var term unix.Sigset_t
	term.Val[0] = 1 << (unix.SIGTERM - 1)
	// The kernel drops an ignored signal, unless the main thread blocks it.
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &term, nil)
	for {
		var info signalInfo
		_, _, errno := unix.Syscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&term)), uintptr(unsafe.Pointer(&info)), 0, signalSetSize, 0, 0)
		// Only for a plain kill does the kernel fill in the sender.
		const sentByKill = 0
		if errno == 0 && info.code == sentByKill && info.senderPID == 0 {
			return
		}
	}
}
