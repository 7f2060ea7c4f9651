package accesslog

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

type caddyLine struct {
	Time    json.RawMessage `json:"ts"`
	User    string          `json:"user_id"`
	Status  int             `json:"status"`
	Request *struct {
		RemoteIP   string      `json:"remote_ip"`
		RemoteAddr string      `json:"remote_addr"` // before Caddy 2.5
		Method     string      `json:"method"`
		Host       string      `json:"host"`
		URI        string      `json:"uri"`
		Headers    http.Header `json:"headers"`
	} `json:"request"`
	// Logger tells an access log's line from an error log's, which repeats its request.
	Logger string `json:"logger"`
}

type traefikLine struct {
	StartUTC, StartLocal                    string
	ClientAddr, ClientHost, ClientUsername  string
	RequestMethod, RequestHost, RequestPath string
	DownstreamStatus                        int
}

func parseJSON(line string) (*Entry, error) {
	var either struct {
		caddyLine
		traefikLine
	}
	switch err := json.Unmarshal([]byte(line), &either); {
	case err != nil && !strings.HasSuffix(line, "}"):
		return nil, errCutOff
	case err != nil:
		return nil, errFormat
	case either.Request != nil && (either.Logger == "" || strings.HasPrefix(either.Logger, "http.log.access")):
		return either.caddyLine.entry()
	case either.RequestMethod != "":
		return either.traefikLine.entry(line)
	}
	return nil, errFormat
}

func (l *caddyLine) entry() (*Entry, error) {
	r := l.Request
	peer, ok := parsePeer(cmp.Or(r.RemoteIP, r.RemoteAddr))
	if !ok {
		return nil, errPeer
	}
	e := &Entry{Time: caddyTime(string(l.Time)), Peer: peer, Method: r.Method, Target: r.URI, Host: r.Host, User: l.User, Status: l.Status}
	for name, values := range r.Headers {
		e.setHeader(name, values...)
	}
	return e, nil
}

// caddyTime reads Unix seconds, which are the default, or the time_format rfc3339 or
// iso8601. It returns the zero time for anything else.
func caddyTime(raw string) time.Time {
	if seconds, err := strconv.ParseFloat(raw, 64); err == nil && seconds >= 0 && seconds < float64(latest.Unix()) {
		return time.UnixMicro(int64(seconds*1e6 + 0.5)).UTC()
	}
	parsed, err := time.Parse(`"`+time.RFC3339+`"`, raw)
	if err != nil {
		parsed, _ = time.Parse(`"2006-01-02T15:04:05Z0700"`, raw)
	}
	return parsed.UTC()
}

func (l *traefikLine) entry(line string) (*Entry, error) {
	peer, ok := parsePeer(cmp.Or(l.ClientAddr, l.ClientHost))
	if !ok {
		return nil, errPeer
	}
	start, err := time.Parse(time.RFC3339, cmp.Or(l.StartUTC, l.StartLocal))
	if err != nil {
		return nil, errTime
	}
	e := &Entry{
		Time: start.UTC(), Peer: peer, Method: l.RequestMethod, Target: l.RequestPath, Host: l.RequestHost,
		User: present(l.ClientUsername), Status: l.DownstreamStatus,
	}
	// Traefik puts X-Forwarded-For in ClientHost when it trusts the peer.
	if host, _ := parsePeer(l.ClientHost); host != peer {
		e.ForwardedFor = l.ClientHost
	}
	if strings.Contains(line, `"request_`) {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal([]byte(line), &fields) // The line has been decoded once already.
		for field, raw := range fields {
			var value string
			if name, isHeader := strings.CutPrefix(field, "request_"); isHeader && json.Unmarshal(raw, &value) == nil {
				e.setHeader(name, value)
			}
		}
	}
	return e, nil
}

// setHeader leaves out what the server redacted, or all clients would share that key.
func (e *Entry) setHeader(name string, values ...string) {
	if len(values) == 0 || values[0] == "REDACTED" {
		return
	}
	switch name = http.CanonicalHeaderKey(name); name {
	case "Referer":
		e.Referer = values[0]
	case "User-Agent":
		e.UserAgent = values[0]
	case "X-Forwarded-For":
		e.ForwardedFor = strings.Join(values, ", ")
	default:
		if e.Header == nil {
			e.Header = http.Header{}
		}
		e.Header[name] = values
	}
}
