// Package accesslog reads the access logs of nginx, Apache, Caddy and Traefik as one
// stream of requests in order of time.
package accesslog

import (
	"errors"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

// Entry is one request, as far as its log tells. A field that the log lacks is empty.
type Entry struct {
	Time time.Time
	// Peer is who connected to the server that wrote the log. It is zero on a Unix socket.
	Peer netip.Addr
	// Target is the path and query as the client sent them.
	Method, Target string
	Host, User     string
	Status         int
	// These are the headers that the combined format holds.
	Referer, UserAgent, ForwardedFor string
	// Header has the other headers, which only JSON logs hold.
	Header http.Header
}

// These say why a line cannot be used. None quotes the line, so each is safe to print.
var (
	errFormat    = errors.New("it is not in the common or combined format, nor JSON from Caddy or Traefik")
	errCutOff    = errors.New("it is cut off")
	errTime      = errors.New("its time cannot be read, or is not between 1970 and 2200")
	errPeer      = errors.New("its client is not an IP address")
	errNoRequest = errors.New("it holds no HTTP request, so no limiter would have seen it")
	errStatus    = errors.New("it has no status")
	errTooLong   = errors.New("it is longer than 64 KiB")
	errLate      = errors.New("it is more than 5 minutes out of order; pass each log as a file of its own")
)

// parser reads lines of any of the formats.
type parser struct {
	// Neighbouring lines mostly share their second, so the last one is kept.
	stamp string
	time  time.Time
}

func (p *parser) parse(line string) (e *Entry, err error) {
	if strings.HasPrefix(line, "{") {
		e, err = parseJSON(line)
	} else {
		e, err = p.parseCombined(line)
	}
	switch {
	case err != nil:
		return nil, err
	case e.Time.Before(earliest) || !e.Time.Before(latest):
		return nil, errTime
	case !isMethod(e.Method) || e.Target == "":
		return nil, errNoRequest
	}
	return e, nil
}

// A time outside these is a fault in the log, and would overflow a time.Duration.
var earliest, latest = time.Unix(0, 0), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

func isMethod(text string) bool {
	return text != "" && text != "-" && !strings.ContainsFunc(text, func(c rune) bool {
		return (c < 'A' || c > 'Z') && (c < 'a' || c > 'z') && c != '-' && c != '_'
	})
}

// parsePeer reads an address with or without a port. nginx writes "unix:" for a Unix
// socket, and servers in Go write "@".
func parsePeer(text string) (addr netip.Addr, ok bool) {
	if text == "-" {
		return addr, false
	}
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr, true
	}
	withPort, err := netip.ParseAddrPort(text)
	return withPort.Addr(), err == nil || text == "unix:" || text == "@"
}

// present returns "" for the dash that stands for a missing value.
func present(field string) string {
	if field == "-" {
		return ""
	}
	return field
}
