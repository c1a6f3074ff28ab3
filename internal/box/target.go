package box

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"

	"paddock/internal/box/node"
	"paddock/internal/driver"
	"paddock/internal/driver/engine"
	"paddock/internal/driver/native"
)

// driverFor returns the driver of a built-in target. The empty target is the native one.
// It only chooses: nothing is started or dialled.
func (e *Engine) driverFor(target string) (driver.Driver, error) {
	if target == "" {
		return native.Driver{}, nil
	}
	if d, known := engine.For(target); known {
		return d, nil
	}
	return nil, fmt.Errorf("unknown target %q (known: local, %s)", target, strings.Join(engine.Targets(), ", "))
}

// chooseTarget gives the form of a written target that plans and records keep.
func chooseTarget(flag, written string) string {
	if target := cmp.Or(flag, written); target != "" && target != "local" && target != "native" {
		return target
	}
	if local := LocalDriver(runtime.GOOS); local != "native" {
		return local
	}
	return ""
}

// LocalDriver names what runs the target local on an operating system.
func LocalDriver(system string) string {
	if system == "linux" {
		return "native"
	}
	return "docker"
}

// checkTarget settles the plan's driver.
func (e *Engine) checkTarget(p *Plan) (err error) {
	if isServer(p.target) {
		p.driver, err = e.serverFor(p.target)
		return err
	}
	if p.driver, err = e.driverFor(p.target); err != nil {
		return err
	}
	return e.checkEngine(p)
}

func (e *Engine) openBox(n node.Node) (driver.Box, error) {
	d, err := e.driverOf(n)
	if err != nil {
		return nil, err
	}
	return d.Open(refOf(n))
}

func (e *Engine) isAlive(n node.Node) (bool, error) {
	d, err := e.driverOf(n)
	if err != nil {
		return false, err
	}
	return d.Alive(refOf(n))
}

func (e *Engine) removeBox(n node.Node, consent Consent) error {
	if IsRemote(n) {
		return e.removeRemote(n, consent)
	}
	d, err := e.driverOf(n)
	if err != nil {
		return err
	}
	return d.Remove(refOf(n))
}
