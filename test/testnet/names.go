package testnet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"

	dns "golang.org/x/net/dns/dnsmessage"
)

// TextRecords is how many TXT records big.one.test has: too many for a datagram.
const TextRecords = 20

func startNames() error {
	questions, err := os.OpenFile(Questions(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(
		serveUDP(NameServer+":53", func(query []byte) []byte { return answer(query, 1232, questions) }),
		serveTCP(NameServer+":53", func(conn net.Conn) {
			var size uint16
			if binary.Read(conn, binary.BigEndian, &size) != nil {
				return
			}
			query, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
			reply := answer(query, 1<<16, questions)
			_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
		}))
}

func addressesOf(name string) []string {
	switch {
	case name == "intranet.two.test.":
		return []string{Two}
	case strings.HasSuffix("."+name, ".one.test."):
		return []string{One, OneV6}
	case name == "two.test.", strings.HasSuffix(name, ".two.test.") && !strings.HasSuffix(name, ".test.two.test."):
		return []string{Two} // but not for every name that the search domain is tried on
	}
	return map[string][]string{"six.test.": {OneV6}, "loopback.test.": {"127.0.0.1"}, "own.test.": {Host}}[name]
}

func answer(query []byte, limit int, log io.Writer) []byte {
	var message dns.Message
	if message.Unpack(query) != nil || len(message.Questions) != 1 {
		return nil
	}
	question := message.Questions[0]
	name := strings.ToLower(question.Name.String())
	fmt.Fprintln(log, name)
	message.Response, message.RecursionAvailable = true, true
	add := func(body dns.ResourceBody) {
		message.Answers = append(message.Answers, dns.Resource{Header: dns.ResourceHeader{Name: question.Name, Class: dns.ClassINET}, Body: body})
	}
	if addressesOf(name) == nil {
		message.RCode = dns.RCodeNameError
	}
	for _, text := range addressesOf(name) {
		if addr := netip.MustParseAddr(text); addr.Is4() && question.Type == dns.TypeA {
			add(&dns.AResource{A: addr.As4()})
		} else if addr.Is6() && question.Type == dns.TypeAAAA {
			add(&dns.AAAAResource{AAAA: addr.As16()})
		}
	}
	if name == "big.one.test." && question.Type == dns.TypeTXT {
		for i := range TextRecords {
			add(&dns.TXTResource{TXT: []string{fmt.Sprintf("%0200d", i)}})
		}
	}
	reply, _ := message.Pack()
	if len(reply) > limit {
		message.Answers, message.Truncated = nil, true
		reply, _ = message.Pack()
	}
	return reply
}
