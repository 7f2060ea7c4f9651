package accesslog

import (
	"strconv"
	"strings"
	"time"
)

const stampLayout = "02/Jan/2006:15:04:05 -0700"

// parseCombined reads the common and combined formats:
//
//	[host] peer ident user [time] "request" status size ["referer" "agent" ["forwarded-for"]]
func (p *parser) parseCombined(line string) (*Entry, error) {
	// A client chooses its user name, which may hold spaces and brackets but no bare
	// quote. So the time is found from the request's opening quote.
	head, rest, found := strings.Cut(line, `] "`)
	opening := strings.LastIndex(head, " [")
	if !found || opening < 0 {
		return nil, errFormat
	}
	e := new(Entry)
	if err := e.readClient(head[:opening]); err != nil {
		return nil, err
	}
	if stamp := head[opening+2:]; stamp != p.stamp {
		parsed, err := time.Parse(stampLayout, stamp)
		if err != nil {
			return nil, errTime
		}
		p.stamp, p.time = stamp, parsed.UTC()
	}
	e.Time = p.time

	request, rest, closed := cutQuoted(rest)
	if !closed {
		return nil, errCutOff
	}
	e.Method, e.Target, _ = strings.Cut(request, " ")
	if protocol := strings.LastIndex(e.Target, " HTTP/"); protocol >= 0 {
		e.Target = e.Target[:protocol]
	}
	status, rest, _ := strings.Cut(strings.TrimLeft(rest, " "), " ")
	code, err := strconv.ParseUint(status, 10, 16)
	if err != nil || len(status) != 3 {
		return nil, errStatus
	}
	e.Status = int(code)
	e.readHeaders(rest)
	return e, nil
}

// readClient reads the fields before the time.
func (e *Entry) readClient(fields string) error {
	first, rest, _ := strings.Cut(fields, " ")
	second, rest, _ := strings.Cut(rest, " ")
	// A virtual host can be an address too, so it is the second field that tells.
	var ok bool
	if e.Peer, ok = parsePeer(second); ok {
		e.Host = first
		_, rest, _ = strings.Cut(rest, " ")
	} else if e.Peer, ok = parsePeer(first); !ok {
		return errPeer
	}
	if rest != `""` { // This is how Apache writes an empty name.
		e.User = unescape(present(rest))
	}
	return nil
}

// readHeaders reads the quoted fields after the status. One without its closing quote is
// left out, since half of an address could be another client's.
func (e *Entry) readHeaders(rest string) {
	for _, field := range [...]*string{&e.Referer, &e.UserAgent, &e.ForwardedFor} {
		_, rest, _ = strings.Cut(rest, `"`)
		value, after, closed := cutQuoted(rest)
		if !closed {
			return
		}
		*field, rest = present(value), after
	}
}

// cutQuoted cuts text, which follows an opening quote, at the closing one.
func cutQuoted(text string) (value, rest string, closed bool) {
	for end := 0; ; end++ {
		next := strings.IndexByte(text[end:], '"')
		if next < 0 {
			return "", "", false
		}
		end += next
		if backslashes := end - len(strings.TrimRight(text[:end], `\`)); backslashes%2 == 0 {
			return unescape(text[:end]), text[end+1:], true
		}
	}
}

// unescape undoes nginx's \x22 and Apache's \", both of which are Go's escapes too.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	if plain, err := strconv.Unquote(`"` + text + `"`); err == nil {
		return plain
	}
	return text
}
