package workspace

import (
	"errors"

	"paddock/internal/sys/state"
)

// A Status is a workspace as it is now.
type Status struct {
	Record
	ProjectPath   string `json:"projectPath"`
	ContainerName string `json:"containerName"`
	KVM           bool   `json:"kvm"`
	GitBaseURL    string `json:"gitBaseUrl"`
	// The limits in force. An empty one is a default that this machine cannot enforce.
	CPUCount  string `json:"cpuCount"`
	Memory    string `json:"memory"`
	PidsLimit string `json:"pidsLimit"`
}

// Status corrects the stored phase for a reboot or a killed command, and saves nothing.
func (m *Manager) Status(w *Workspace) Status {
	if w.Phase == Creating || w.Phase == SettingUp || w.Phase == Stopped {
		// While a command holds the lock, the phase is true: that command is in it.
		lock, err := m.Engine.Nodes.TryLock(w.node)
		if errors.Is(err, state.ErrLocked) {
			return w.status()
		}
		if err == nil {
			defer lock.Unlock()
			w = load(lock.Node)
		}
	}
	s := w.status()
	switch {
	case s.Phase == Failed:
	case s.Phase == Creating:
		s.Phase, s.Error = Failed, "its creation was interrupted: run `dim workspace create` again"
	case !m.running(w):
		s.Phase, s.Error = Stopped, ""
	case s.Phase == SettingUp || s.Phase == Stopped:
		s.Phase, s.Error = SetupError, "setup was interrupted"
	}
	return s
}

func (w *Workspace) status() Status {
	limits := w.Limits.InForce.Spell()
	return Status{
		Record: w.Record, ProjectPath: projectPath, ContainerName: w.node.Instance, GitBaseURL: w.gitBaseURL(),
		CPUCount: limits.CPUs, Memory: limits.Memory, PidsLimit: limits.Pids,
	}
}
