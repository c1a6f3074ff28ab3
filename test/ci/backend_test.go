//go:build backends

package ci_test

import "testing"

func TestBackendNestedEngine(t *testing.T) { runScripts(t, "testdata/backends") }
