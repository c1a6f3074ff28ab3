package main

import (
	"os"
	"testing"

	"paddock/internal/front/dabs"
	"paddock/internal/front/dim"
)

func TestReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../docs/commands.md")
	if err != nil || string(page) != reference(dabs.Commands(), dim.Commands()) {
		t.Fatalf("docs/commands.md is out of date (%v): run make generate", err)
	}
}
