package gateway

import (
	"errors"
	"math"
	"net"
	"net/netip"
	"slices"

	dns "golang.org/x/net/dns/dnsmessage"

	"paddock/internal/net/policy"
)

// maxQuestions bounds the DNS requests in progress. Resolvers repeat one that is dropped.
const maxQuestions = 1024

func (g *Gateway) answerDatagram(f flow, query []byte) {
	if g.questions.Add(1) > maxQuestions {
		g.questions.Add(-1)
		return
	}
	go func() {
		defer g.questions.Add(-1)
		if reply := g.answerQuery(query, true); reply != nil {
			g.inject(f.from.Addr(), f.reversed().datagram(reply))
		}
	}()
}

func (g *Gateway) serveDNS(box net.Conn) {
	for {
		query, err := readFramed(box)
		if err != nil {
			return
		}
		if _, err := box.Write(framed(g.answerQuery(query, false))); err != nil {
			return
		}
	}
}

// answerQuery returns the reply to a DNS message, or nil if it is no query.
// Only the question travels on, so nothing else in the message can leave the box.
func (g *Gateway) answerQuery(packed []byte, datagram bool) []byte {
	var query dns.Message
	if err := query.Unpack(packed); err != nil || query.Response {
		return nil
	}
	reply := failedWith(dns.RCodeNotImplemented)
	if query.OpCode == 0 && len(query.Questions) == 1 && query.Questions[0].Class == dns.ClassINET {
		reply = g.answerQuestion(query.Questions[0])
	}
	reply.Header = dns.Header{ID: query.ID, Response: true, OpCode: query.OpCode, RCode: reply.RCode,
		RecursionDesired: query.RecursionDesired, RecursionAvailable: true}
	reply.Questions, reply.Additionals = query.Questions, nil
	limit := 512
	for _, extra := range query.Additionals {
		if extra.Header.Type == dns.TypeOPT {
			limit = min(max(limit, int(extra.Header.Class)), datagramLimit)
			reply.Additionals = []dns.Resource{sizeOption()}
		}
	}
	if !datagram {
		limit = math.MaxUint16
	}
	return packWithin(reply, limit)
}

// packWithin keeps as many answers as fit, for resolvers that never retry over TCP.
func packWithin(reply dns.Message, limit int) []byte {
	for {
		packed, err := reply.Pack()
		switch {
		case err == nil && len(packed) <= limit:
			return packed
		case len(reply.Authorities) > 0:
			reply.Authorities = nil
		case len(reply.Answers) == 0:
			return nil
		default:
			reply.Answers, reply.Truncated = reply.Answers[:len(reply.Answers)*3/4], true
		}
	}
}

func (g *Gateway) answerQuestion(question dns.Question) dns.Message {
	t, filtered := policy.Destination{Name: policy.NormalName(question.Name.String())}, g.rules.Load().Filters()
	if g.policy.IsAlias(t.Name) {
		if question.Type != dns.TypeA {
			return dns.Message{}
		}
		return addressAnswer(question, policy.AliasAddress())
	}
	if isLocalhost(t.Name) {
		return addressAnswer(question, netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback())
	}
	valid := policy.ValidName(t.Name)
	if err := g.check(t); filtered && (err != nil || !valid) {
		if g.policy.Mode == policy.Allow && valid {
			if reply, answered := g.answerUnlisted(question, t.Name); answered {
				return reply
			}
		}
		if valid && g.explains(t) {
			return g.answerDenied(question, t, err)
		}
		// One lookup should count once: resolvers add these kinds of question by themselves.
		if valid && !slices.Contains([]dns.Type{dns.TypeAAAA, dns.TypeHTTPS, dns.TypePTR}, question.Type) {
			g.record(t, "dns", err)
		}
		return failedWith(dns.RCodeNameError)
	}
	proxied := g.policy.Proxy.Takes(t)
	if valid && (filtered || proxied || len(g.policy.SecretsFor(t)) > 0) {
		switch question.Type {
		case dns.TypeA:
			return g.answerSynthetic(question, t.Name, proxied)
		case dns.TypeAAAA, dns.TypeHTTPS, dns.TypeSVCB, dns.TypeALL:
			return dns.Message{} // they would lead the box round the synthetic address
		}
	}
	reply := resolve(g.ctx, question)
	if valid {
		g.names.label(t.Name, addressesOf(reply))
	}
	return reply
}

// answerSynthetic gives the name an address of its own, by which a
// connection in any protocol shows whom it is for.
func (g *Gateway) answerSynthetic(question dns.Question, name string, proxied bool) dns.Message {
	if !proxied { // a proxy may know names that the host does not
		if _, err := g.names.lookUp(g.ctx, name); errors.Is(err, errNoSuchHost) {
			return failedWith(dns.RCodeNameError)
		} else if err != nil {
			return failedWith(dns.RCodeServerFailure)
		}
	}
	if addr, ok := g.names.synthetic(name); ok {
		return addressAnswer(question, addr)
	}
	return failedWith(dns.RCodeServerFailure)
}

func failedWith(code dns.RCode) dns.Message { return dns.Message{Header: dns.Header{RCode: code}} }
