package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"

	"paddock/internal/net/policy"
)

const (
	dnsPort = 53
	// datagramLimit is the largest DNS message that crosses any link unfragmented.
	datagramLimit = 1232
	// serverHeadStart is how long a name server has before the next is asked too.
	serverHeadStart = time.Second
	resolveTimeout  = 8 * time.Second
)

// resolve answers a question as the host would. It reads the host's files each
// time, where Go's resolver keeps them for seconds and knows few record types.
func resolve(ctx context.Context, question dns.Question) dns.Message {
	if question.Type == dns.TypeA || question.Type == dns.TypeAAAA {
		if addrs := listedAddresses(policy.NormalName(question.Name.String())); len(addrs) > 0 {
			return addressAnswer(question, addrs...)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	config := hostResolvConf()
	best := failedWith(dns.RCodeNameError)
	for _, candidate := range config.candidates(question.Name.String()) {
		asked := question
		var err error
		if asked.Name, err = dns.NewName(candidate); err != nil {
			continue
		}
		reply := config.ask(ctx, asked)
		if len(reply.Answers) > 0 && asked.Name != question.Name {
			alias := dns.Resource{Header: dns.ResourceHeader{Name: question.Name, Class: dns.ClassINET}, Body: &dns.CNAMEResource{CNAME: asked.Name}}
			reply.Answers = slices.Insert(reply.Answers, 0, alias)
		}
		if len(reply.Answers) > 0 {
			return reply
		}
		if best.RCode == dns.RCodeNameError {
			best = reply
		}
	}
	return best
}

// addressAnswer answers with those of addrs that are of the kind asked for.
func addressAnswer(question dns.Question, addrs ...netip.Addr) (reply dns.Message) {
	header := dns.ResourceHeader{Name: question.Name, Class: dns.ClassINET}
	for _, addr := range addrs {
		switch {
		case addr.Is4() && question.Type == dns.TypeA:
			reply.Answers = append(reply.Answers, dns.Resource{Header: header, Body: &dns.AResource{A: addr.As4()}})
		case addr.Is6() && question.Type == dns.TypeAAAA:
			reply.Answers = append(reply.Answers, dns.Resource{Header: header, Body: &dns.AAAAResource{AAAA: addr.As16()}})
		}
	}
	return reply
}

type resolvConf struct {
	servers []netip.Addr
	search  []string
	ndots   int
}

func hostResolvConf() resolvConf {
	text, _ := os.ReadFile("/etc/resolv.conf")
	return parseResolvConf(string(text))
}

func parseResolvConf(text string) resolvConf {
	config := resolvConf{ndots: 1}
	for line := range strings.Lines(text) {
		if comment := strings.IndexAny(line, "#;"); comment >= 0 {
			line = line[:comment]
		}
		fields := strings.Fields(line)
		if len(fields) < 2 {
			continue
		}
		switch fields[0] {
		case "nameserver":
			if addr, err := netip.ParseAddr(fields[1]); err == nil {
				config.servers = append(config.servers, addr)
			}
		case "search", "domain":
			config.search = slices.DeleteFunc(fields[1:], func(domain string) bool { return domain == "." })
		case "options":
			for _, option := range fields[1:] {
				if value, ok := strings.CutPrefix(option, "ndots:"); ok {
					config.ndots, _ = strconv.Atoi(value)
				}
			}
		}
	}
	if len(config.servers) == 0 {
		config.servers = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	}
	return config
}

// candidates lists the full names to try for name, which ends in a dot.
func (c resolvConf) candidates(name string) []string {
	var searched []string
	for _, domain := range c.search {
		searched = append(searched, name+strings.TrimSuffix(domain, ".")+".")
	}
	if strings.Count(name, ".") > c.ndots || name == "." {
		return append([]string{name}, searched...)
	}
	return append(searched, name)
}

// ask returns the first real answer of any server.
func (c resolvConf) ask(ctx context.Context, question dns.Question) dns.Message {
	servers := slices.Concat(c.servers, c.servers) // a datagram may be lost
	reply, err := firstSuccess(ctx, servers, serverHeadStart, func(ctx context.Context, server netip.Addr) (dns.Message, error) {
		reply, err := askServer(ctx, "udp", server, question)
		if err == nil && reply.Truncated {
			reply, err = askServer(ctx, "tcp", server, question)
		}
		if err == nil && reply.RCode != dns.RCodeSuccess && reply.RCode != dns.RCodeNameError {
			err = errors.New(reply.RCode.String())
		}
		return reply, err
	}, func(dns.Message) {})
	if err != nil {
		return failedWith(dns.RCodeServerFailure)
	}
	return reply
}

func askServer(ctx context.Context, protocol string, server netip.Addr, question dns.Question) (reply dns.Message, err error) {
	query := dns.Message{
		Header:      dns.Header{ID: uint16(rand.Uint32()), RecursionDesired: true},
		Questions:   []dns.Question{question},
		Additionals: []dns.Resource{sizeOption()},
	}
	packed, err := query.Pack()
	if err != nil {
		return reply, err
	}
	conn, err := dialerFor(protocol, dnsPort)(ctx, server)
	if err != nil {
		return reply, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	read := func() ([]byte, error) {
		buffer := make([]byte, datagramLimit)
		size, err := conn.Read(buffer)
		return buffer[:size], err
	}
	if protocol == "tcp" {
		packed, read = framed(packed), func() ([]byte, error) { return readFramed(conn) }
	}
	if _, err := conn.Write(packed); err != nil {
		return reply, err
	}
	for {
		if packed, err = read(); err != nil {
			return reply, err
		}
		// A truncated reply may stop in the middle of a record.
		whole := reply.Unpack(packed) == nil
		if (whole || reply.Truncated) && reply.Response && reply.ID == query.ID {
			return reply, nil
		}
	}
}

// sizeOption is the EDNS record that raises the size of a datagram.
func sizeOption() dns.Resource {
	option := dns.Resource{Body: &dns.OPTResource{}}
	_ = option.Header.SetEDNS0(datagramLimit, dns.RCodeSuccess, false)
	return option
}

func framed(message []byte) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...)
}

func readFramed(from io.Reader) ([]byte, error) {
	var size [2]byte
	if _, err := io.ReadFull(from, size[:]); err != nil {
		return nil, err
	}
	message := make([]byte, binary.BigEndian.Uint16(size[:]))
	_, err := io.ReadFull(from, message)
	return message, err
}
