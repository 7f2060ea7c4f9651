package replay

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/cmd/weir/internal/accesslog"
	"github.com/weir/weir/keyfunc"
)

// byUser keys on the log's user field.
var byUser = keyfunc.User(userKey{})

type userKey struct{}

// request rebuilds what the application was sent. One serves for every line, since the
// gate keeps nothing of it.
type request struct {
	http *http.Request
	user userName
}

type userName string

func (u *userName) String() string { return string(*u) }

func newRequest() *request {
	r := new(request)
	r.http = (&http.Request{Header: http.Header{}}).WithContext(context.WithValue(context.Background(), userKey{}, &r.user))
	return r
}

func (r *request) from(e *accesslog.Entry) keyfunc.Request {
	h := r.http
	r.user, h.Method, h.Host, h.URL, h.RemoteAddr = userName(e.User), e.Method, e.Host, parseTarget(e.Target), "@"
	hop := "unix:"
	if e.Peer.IsValid() {
		hop = e.Peer.String()
		h.RemoteAddr = hop
	}
	clear(h.Header)
	maps.Copy(h.Header, e.Header)
	if e.Referer != "" {
		h.Header["Referer"] = []string{e.Referer}
	}
	if e.UserAgent != "" {
		h.Header["User-Agent"] = []string{e.UserAgent}
	}
	if e.ForwardedFor != "" {
		// The server logged the header as it came, and passed it on with its own peer added.
		// Without that entry, trusted_hops would reach one that the client forged.
		h.Header["X-Forwarded-For"] = []string{e.ForwardedFor, hop}
	}
	return keyfunc.NewRequest(h, "", unknownRouter{})
}

// unknownRouter stands for the router, which a log does not show. Most have a handler for each method.
type unknownRouter struct{}

func (unknownRouter) Value(any) any       { return nil }
func (unknownRouter) Param(string) string { return "" }

func (unknownRouter) Dispatch(keyfunc.Request, string) keyfunc.Dispatch { return keyfunc.OwnRoute }

// parseTarget takes a target that net/url refuses, such as "/100%", as it stands, since
// the server that logged it may have served it.
func parseTarget(target string) *url.URL {
	if parsed, err := url.ParseRequestURI(target); err == nil {
		return parsed
	}
	path, query, _ := strings.Cut(target, "?")
	return &url.URL{Path: path, RawQuery: query}
}
