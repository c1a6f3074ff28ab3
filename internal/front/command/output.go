package command

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"paddock/internal/front/term"
	"paddock/internal/image"
)

// Printf prints a result on stdout. Like all text of the frame, it cannot steer a terminal.
func (f *Frame) Printf(format string, args ...any) { term.Printf(f.Out, format, args...) }

// Notef prints a line that is no result, on stderr.
func (f *Frame) Notef(format string, args ...any) { term.Printf(f.Err, format+"\n", args...) }

// Logf is Notef with the program's name in front.
func (f *Frame) Logf(format string, args ...any) { f.Notef(f.Name+": "+format, args...) }

// Progress shows pulls and builds on stderr. With allOutput, every line that a
// build prints stays on the screen.
func (f *Frame) Progress(allOutput bool) image.Progress {
	shown := term.NewProgress(f.Err)
	shown.AllOutput = allOutput
	return image.Progress{Note: shown.Note, Transfer: shown.Transfer, Output: shown, Done: shown.Done}
}

// JSONFlag gives a command the flag --json, and returns the command.
func (f *Frame) JSONFlag(cmd *cobra.Command, usage string) *cobra.Command {
	cmd.Flags().BoolVar(&f.JSON, "json", false, usage)
	return cmd
}

// WriteJSON writes one indented value.
func WriteJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// WriteJSONList writes an array, even when there are no items.
func WriteJSONList[T any](w io.Writer, items []T) error {
	return WriteJSON(w, append([]T{}, items...))
}

// Result prints a value as JSON if that was asked for, and otherwise the text.
func Result[T any](f *Frame, value T, format string, args ...any) error {
	if f.JSON {
		return WriteJSON(f.Out, value)
	}
	f.Printf(format, args...)
	return nil
}

// List prints items as JSON if that was asked for, and otherwise as a table.
func List[T any](f *Frame, items []T, header []string, row func(T) []string) error {
	if f.JSON {
		return WriteJSONList(f.Out, items)
	}
	table := term.NewTable(header...)
	for _, item := range items {
		table.Row(row(item)...)
	}
	return table.Print(f.Out)
}

// ListOr is List, with a line to print in place of an empty table.
func ListOr[T any](f *Frame, items []T, empty string, header []string, row func(T) []string) error {
	if len(items) == 0 {
		return Result(f, []T{}, "%s\n", empty)
	}
	return List(f, items, header, row)
}
