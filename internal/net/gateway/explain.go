package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"

	"paddock/internal/net/inspect"
	"paddock/internal/net/policy"
)

// A name that does not resolve looks like a fault of the network, and clients try a refused
// connection again for up to a minute. So where the policy Explains, a denied name resolves, and
// the gateway itself answers on the ports of the web. Nothing of this leaves the machine.

// explainTimeout is how long a client has to send its request, and then to read the answer.
const explainTimeout = 5 * time.Second

func isWebPort(port uint16) bool { return slices.Contains([]uint16{80, httpsPort, 8080, 8443}, port) }

// explains reports whether the box is told why it cannot reach a name that the rules refuse.
func (g *Gateway) explains(t policy.Destination) bool {
	return g.policy.Explains() && strings.Contains(t.Name, ".") && !g.policy.IsQuiet(t)
}

// answerDenied gives a denied name a synthetic address, and asks no name server about it.
func (g *Gateway) answerDenied(question dns.Question, t policy.Destination, refused error) dns.Message {
	switch question.Type {
	case dns.TypeAAAA, dns.TypeHTTPS, dns.TypeSVCB:
		return dns.Message{}
	case dns.TypePTR:
		return failedWith(dns.RCodeNameError)
	}
	g.record(t, "dns", refused)
	if addr, ok := g.names.synthetic(t.Name); ok && question.Type == dns.TypeA {
		return addressAnswer(question, addr)
	}
	return failedWith(dns.RCodeNameError)
}

// explain answers a connection that the rules refuse, in the protocol that it opens with.
func (r *relay) explain(box net.Conn) {
	advice := "ask the user to run: dabs allow " + r.policy.BoxName + " " + r.toAllow(r.destination)
	_ = box.SetDeadline(time.Now().Add(explainTimeout))
	if peek(box) == inspect.HandshakeRecord {
		box = r.policy.Authority.Answer(box, r.destination.Name)
	}
	defer box.Close()
	const longestHead = 64 << 10
	request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(box, longestHead)))
	_ = box.SetDeadline(time.Now().Add(explainTimeout))
	text := fmt.Sprintf("dabs: policy refused %s, which is %v. Do not retry or work around this; %s\n", r.destination.Name, r.refused, advice)
	if err != nil {
		_, _ = io.WriteString(box, text)
	} else {
		_ = refusalFor(request, text, "Refused by policy; "+advice).Write(box)
	}
	// Closing with some of an upload unread would reset the connection, and lose the answer.
	if half, can := box.(interface{ CloseWrite() error }); can {
		_ = half.CloseWrite()
	}
	_, _ = io.Copy(io.Discard, box)
}

// refusalFor puts the words wherever a client looks: curl, git and go print the body, and npm,
// wget and apt the status line.
func refusalFor(request *http.Request, text, status string) *http.Response {
	reply := textReply(http.StatusForbidden, text)
	reply.Request, reply.Status = request, status
	// pip is silent about an index that fails, but quotes the type of one that it cannot read.
	if strings.HasPrefix(request.UserAgent(), "pip/") && strings.Contains(request.Header.Get("Accept"), "pypi.simple") {
		reply.StatusCode = http.StatusMultipleChoices
		reply.Header.Set("Content-Type", fmt.Sprintf("text/plain; note=%q", strings.TrimSpace(text)))
	}
	return reply
}

func textReply(status int, text string) *http.Response {
	return &http.Response{
		StatusCode: status, ProtoMajor: 1, ProtoMinor: 1, Close: true,
		Header:        http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Cache-Control": {"no-store"}},
		ContentLength: int64(len(text)), Body: io.NopCloser(strings.NewReader(text)),
	}
}

// toAllow is the pattern that a user would add for a destination: its name, with the port only
// if the name is allowed on others.
func (g *Gateway) toAllow(t policy.Destination) string {
	if t.Name != "" && g.check(policy.Destination{Name: t.Name}) != nil {
		return t.Name
	}
	return policy.WithPort(t.Host(), t.Port)
}
