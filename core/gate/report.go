package gate

import (
	"net/http"
	"slices"
	"strings"
	"sync"
)

// report is the rate-limit headers of one response. The middlewares that a request passes share it.
type report struct {
	mu     sync.Mutex // A handler can outlive its response, as behind http.TimeoutHandler.
	fields []field
	// policies are the members of RateLimit-Policy.
	policies []policy
}

// field is a header. With no value it is kept off the response.
type field struct {
	name, value string
	strictness
}

// strictness is how the rule that a field describes stood.
type strictness struct {
	denied          bool
	remaining, wait int64
}

// put adds a field, unless an outer middleware has one of that name with less
// remaining, or as much and a longer wait. A denial always replaces it.
func (p *report) put(f field) {
	i := slices.IndexFunc(p.fields, func(outer field) bool { return outer.name == f.name })
	if i < 0 {
		p.fields = append(p.fields, f)
	} else if outer := &p.fields[i]; f.denied || f.remaining < outer.remaining || f.remaining == outer.remaining && f.wait >= outer.wait {
		*outer = f
	}
}

// write makes the fields the only ones of their names. A response for shared caches gets
// none, since one client's figures would be shown to all.
func (p *report) write(header http.Header) {
	p.mu.Lock()
	defer p.mu.Unlock()
	shared := isForSharedCaches(header)
	for name := range header {
		for i := range p.fields {
			if ours := p.fields[i].name; len(name) == len(ours) && (shared || name != ours) && strings.EqualFold(name, ours) {
				delete(header, name)
			}
		}
	}
	if shared {
		return
	}
	var values []string // One allocation serves them all.
	for i := range p.fields {
		if f, sent := &p.fields[i], header[p.fields[i].name]; f.value == "" {
			delete(header, f.name)
		} else if len(sent) != 1 || sent[0] != f.value {
			values = append(slices.Grow(values, len(p.fields)-i), f.value)
			header[f.name], values = values[:1:1], values[1:]
		}
	}
}

func isForSharedCaches(header http.Header) bool {
	for _, line := range header["Cache-Control"] {
		for directive := range strings.SplitSeq(strings.ToLower(line), ",") {
			name, _, _ := strings.Cut(directive, "=")
			if name = strings.TrimSpace(name); name == "public" || name == "s-maxage" {
				return true
			}
		}
	}
	return false
}
