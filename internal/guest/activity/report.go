package activity

import (
	"cmp"
	"encoding/base64"
	"strings"
)

// A report is one OSC 7501 sequence, such as state=blocked:kind=question:msg=BASE64.
type report struct {
	state string
	// isPart marks a report on one of the program's jobs, and not on the program.
	isPart bool
	word
}

// parseReport takes what follows "7501;".
func parseReport(text string) (r report, isValid bool) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ":") {
		key, value, _ := strings.Cut(field, "=")
		fields[key] = value
	}
	r.state, r.isPart = fields["state"], fields["id"] != ""
	r.message = decode(fields["msg"])
	switch r.state {
	case "working":
		r.phase = Working
	case "blocked":
		r.phase = Waiting
		r.message = cmp.Or(r.message, decode(fields["title"]))
	case "idle", "done":
		r.phase = Done
	case "error":
		r.phase, r.failed = Done, true
		r.message = cmp.Or(r.message, "the turn ended in an error")
	case "clear":
	default:
		return report{}, false
	}
	return r, true
}

func decode(value string) string {
	text, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(value, "="))
	if err != nil {
		return ""
	}
	return oneLine(string(text))
}
