package gateway

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"paddock/internal/net/policy"
	"paddock/internal/sys/state"
)

// A Journal is a folder that keeps what the gateways of one box after another have seen. It has
// a ledger for each box, and one short list of denied hosts, which a listing reads.
type Journal string

const (
	ledgerSuffix = ".ledger.json"
	// maxDenied bounds the hosts that one box adds to the list, and those that it takes over.
	maxDenied = 128
	// saveDelay is how much of its ledger a box that is killed can lose.
	saveDelay = time.Second
)

type savedLedger struct {
	Version state.Version `json:"version"`
	Ledger  []Entry       `json:"ledger"`
}

// LedgerPath is the file for the ledger of one box, and what its policy's LedgerFile is set to.
func (j Journal) LedgerPath(box string) string { return filepath.Join(string(j), box+ledgerSuffix) }

func (j Journal) deniedPath() string { return filepath.Join(string(j), "denied") }

// Denied lists the hosts that were refused, oldest first, and then those of a Report that it lacks.
func (j Journal) Denied(reported ...string) (hosts []policy.Pattern) {
	text, _ := os.ReadFile(j.deniedPath())
	lines := strings.Split(string(text), "\n")
	// What follows the last line's end is still being written.
	for _, line := range slices.Concat(lines[:len(lines)-1], reported[:min(len(reported), maxDenied)]) {
		if host, err := policy.ParsePattern(line); err == nil && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// addDenied appends in one write, so that it needs no lock.
func (j Journal) addDenied(host string) error {
	file, err := os.OpenFile(j.deniedPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, state.FileMode)
	if err != nil {
		return err
	}
	_, err = file.WriteString(host + "\n")
	closeErr := file.Close()
	return errors.Join(err, closeErr)
}

// setDenied replaces the list with the latest of the hosts.
func (j Journal) setDenied(hosts []policy.Pattern) error {
	var text []byte
	for _, host := range hosts[max(0, len(hosts)-maxDenied):] {
		text = append(text, host.String()+"\n"...)
	}
	return state.WriteFileUnsynced(j.deniedPath(), text)
}

// Begin readies the journal for another box, and forgets the denied hosts that its rules permit.
func (j Journal) Begin(rules policy.Rules) error {
	if err := os.MkdirAll(string(j), state.DirMode); err != nil {
		return err
	}
	denied := j.Denied()
	if len(denied) == 0 {
		return nil
	}
	return j.setDenied(slices.DeleteFunc(denied, rules.PermitsAny))
}

// Keep enters the report of a gateway that cannot write here, as on a server.
func (j Journal) Keep(box string, report Report) error {
	if err := j.setDenied(j.Denied(report.Denied...)); err != nil {
		return err
	}
	return state.WriteJSONUnsynced(j.LedgerPath(box), savedLedger{Ledger: report.Ledger})
}

// Ledger sums the ledgers of all the boxes. Those in live take the place of their files.
func (j Journal) Ledger(live map[string][]Entry) ([]Entry, error) {
	files, err := os.ReadDir(string(j))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var sum ledger
	for _, entries := range live {
		sum.add(entries)
	}
	for _, file := range files {
		box, isLedger := strings.CutSuffix(file.Name(), ledgerSuffix)
		if _, isLive := live[box]; !isLedger || isLive {
			continue
		}
		// Ledgers are not synced, so a power cut may leave an empty one.
		saved, err := state.ReadJSON[savedLedger](j.LedgerPath(box))
		if err != nil && !errors.Is(err, state.ErrDamaged) {
			return nil, err
		}
		sum.add(saved.Ledger)
	}
	return sum.entries(), nil
}

// A recorder is a gateway's side of its Journal. A failure to write must not cut the box off.
type recorder struct {
	mu     sync.Mutex
	denied []string
	timer  *time.Timer // nil while no save is due, so an idle box causes no work
	closed bool
}

// noteDenied runs before the box hears of the refusal, so whoever it tells finds the host listed.
func (g *Gateway) noteDenied(t policy.Destination) {
	if g.policy.IsQuiet(t) || t.Name == "" && policy.OffLimits(t.Addr) {
		return
	}
	host, r := g.toAllow(t), &g.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.denied) >= maxDenied || slices.Contains(r.denied, host) {
		return
	}
	r.denied = append(r.denied, host)
	if file := string(g.policy.LedgerFile); file != "" && !r.closed {
		_ = Journal(filepath.Dir(file)).addDenied(host)
	}
}

func (g *Gateway) saveSoon() {
	if g.policy.LedgerFile == "" {
		return
	}
	g.recorder.mu.Lock()
	defer g.recorder.mu.Unlock()
	if g.recorder.timer == nil {
		g.recorder.timer = time.AfterFunc(saveDelay, func() { g.save(false) })
	}
}

// save writes the ledger. After the last time the folder may be removed, or be another box's.
func (g *Gateway) save(last bool) {
	r := &g.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if g.policy.LedgerFile == "" || r.closed {
		return
	}
	r.timer, r.closed = nil, last
	if entries := g.ledger.entries(); len(entries) > 0 {
		_ = state.WriteJSONUnsynced(string(g.policy.LedgerFile), savedLedger{Ledger: entries})
	}
}
