package gateway

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/netutil"
)

// The socket and the program with which a box publishes services, if it may.
const (
	PublishSocket = "/run/dabs/door.sock"
	ForwardPath   = "/run/dabs/forward"
)

const (
	maxServices    = 32
	maxServiceName = 64
	maxOffer       = 1024 // bytes
)

// A Service is a port that a box offers under a name.
type Service struct {
	Name string `json:"name"`
	Type string `json:"type"` // webui or general
	Port uint16 `json:"port"`
	// Since is when the supervisor took the offer.
	Since time.Time `json:"since"`
}

// Check says what is wrong with a service, if anything.
func (s Service) Check() error {
	switch {
	case s.Name == "" || len(s.Name) > maxServiceName || strings.ContainsAny(s.Name[:1], "._-") ||
		strings.Trim(s.Name, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "":
		return fmt.Errorf("bad service name %q: use up to %d of a-z 0-9 . _ - and start with a letter or digit", s.Name, maxServiceName)
	case s.Type != "webui" && s.Type != "general":
		return fmt.Errorf("bad service type %q: use webui or general", s.Type)
	case s.Port == 0:
		return errors.New("a service needs a port")
	}
	return nil
}

// Publish offers a service from inside a box, for as long as the connection is open.
func Publish(s Service) (net.Conn, error) {
	conn, err := net.Dial("unix", PublishSocket)
	if err != nil {
		return nil, fmt.Errorf("%w; only a box whose recipe has `publish: true` can publish", err)
	}
	var failure string
	err = json.NewEncoder(conn).Encode(s)
	if err == nil {
		err = json.NewDecoder(conn).Decode(&failure)
	}
	if failure != "" {
		err = errors.New(failure)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (g *Gateway) servePublishing(file *os.File) error {
	listener, err := g.listen(file)
	if err == nil {
		go serveEach(netutil.LimitListener(listener, 2*maxServices), g.serveOffer)
	}
	return err
}

func (g *Gateway) serveOffer(conn net.Conn) {
	defer conn.Close()
	var s Service
	err := json.NewDecoder(io.LimitReader(conn, maxOffer)).Decode(&s)
	if err == nil {
		err = g.addService(s)
	}
	if err != nil {
		_ = json.NewEncoder(conn).Encode(err.Error())
		return
	}
	_ = json.NewEncoder(conn).Encode("")
	_, _ = io.CopyN(io.Discard, conn, maxOffer)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.services = slices.DeleteFunc(g.services, func(other Service) bool { return other.Name == s.Name })
}

func (g *Gateway) addService(s Service) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch err := s.Check(); {
	case err != nil:
		return err
	case len(g.services) >= maxServices:
		return fmt.Errorf("a box may publish at most %d services", maxServices)
	case slices.ContainsFunc(g.services, func(other Service) bool { return other.Name == s.Name }):
		return fmt.Errorf("this box already publishes %s", s.Name)
	}
	s.Since = time.Now()
	g.services = append(g.services, s)
	return nil
}
