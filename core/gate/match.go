package gate

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/keyfunc"
)

// target is where a request is going.
//
// Routers disagree on dots, doubled slashes, escapes, letter case and methods. So a route
// is matched in two ways, and when in doubt both limit the request. reach is loose,
// and is used where a match applies a limit. surelyServes is strict, and is used where
// a match exempts the request or resets its count.
type target struct {
	request keyfunc.Request
	// overrides are the methods that it asks later middleware to give it.
	overrides []string
	template  string
	path      string // decoded and cleaned
	slash     bool   // the path came with a trailing slash
	prefix    string // what http.StripPrefix has cut from the path that the client sent
	plain     bool   // all routers agree on where its segments are
	// decoded and escaped are the other paths that a router might take it for.
	decoded, escaped []string
}

// Servlet containers behind a proxy drop these.
var pathParameters = regexp.MustCompile(`;[^/]*`)

func targetOf(req keyfunc.Request) target {
	u := req.HTTP.URL
	t := target{request: req, overrides: overridesOf(req.HTTP), template: req.Route, path: clean(u.Path), slash: strings.HasSuffix(u.Path, "/")}
	t.prefix = strippedPrefix(req.HTTP)
	isClean := t.path == u.Path || t.path != "/" && t.path == strings.TrimSuffix(u.Path, "/")
	t.plain = isClean && !strings.ContainsAny(u.Path, `;\`) && !strings.Contains(strings.ToUpper(u.RawPath), "%2F")
	if !t.plain || u.RawPath != "" {
		// A router may take "..", or "a%2Fb", for the value of a parameter.
		raw := cmp.Or(u.RawPath, u.EscapedPath())
		t.decoded, t.escaped = []string{u.Path, clean(pathParameters.ReplaceAllString(u.Path, ""))}, []string{raw, clean(raw)}
	}
	return t
}

// strippedPrefix returns what the path in the request line has before the one that is now being routed.
func strippedPrefix(r *http.Request) string {
	if sent, _, _ := strings.Cut(r.RequestURI, "?"); sent == r.URL.Path {
		return ""
	}
	sent, err := url.ParseRequestURI(r.RequestURI)
	if err != nil || !strings.HasSuffix(sent.Path, r.URL.Path) {
		return ""
	}
	return strings.TrimSuffix(strings.TrimSuffix(sent.Path, r.URL.Path), "/")
}

func clean(raw string) string {
	if !strings.HasPrefix(raw, "/") {
		raw = "/" + raw
	}
	return path.Clean(raw)
}

// reachOf returns how the request may reach any of the routes, and the closest of them.
func reachOf(routes []route, t *target) (reached reach, closest *route) {
	for i := range routes {
		if by := routes[i].reach(t); by > reached {
			reached, closest = by, &routes[i]
		}
	}
	return reached, closest
}

// reach returns how the request may reach a handler of the route.
func (r *route) reach(t *target) reach {
	switch {
	case r.mayHavePath(t):
		return t.reachByMethod(r)
	case t.template == "" && r.mayTakeRest(t):
		return min(t.reachByMethod(r), remotely)
	default:
		return never
	}
}

// mayTakeRest reports whether the route ends in a parameter, and the path goes on. In echo such a parameter takes it all.
func (r *route) mayTakeRest(t *target) bool {
	if last := len(r.segments) - 1; last < 0 || r.segments[last] != "" || r.ending != nothing {
		return false
	}
	subtree := *r
	subtree.ending = anything
	return subtree.mayHavePath(t)
}

func (r *route) mayHavePath(t *target) bool {
	// Unless the router has chosen a literal, it may yet drop an extension, as chi's URLFormat does.
	undecided := t.template == "" || strings.HasSuffix(t.template, "}") || strings.HasSuffix(t.template, "/")
	matches := func(path string, equal func(segment, want string) bool, mayLoseExtension bool) bool {
		return r.looselyMatches(path, equal, mayLoseExtension) || t.prefix != "" && r.looselyMatches(t.prefix+path, equal, mayLoseExtension)
	}
	asDecoded := func(path string) bool { return matches(path, strings.EqualFold, undecided) }
	asEscaped := func(path string) bool { return matches(path, equalFoldDecoded, undecided) }
	return asDecoded(t.path) || t.template != "" && matches(t.template, strings.EqualFold, false) ||
		slices.ContainsFunc(t.decoded, asDecoded) || slices.ContainsFunc(t.escaped, asEscaped)
}

// looselyMatches matches a path, and if it may lose extensions, also what that would leave of it.
func (r *route) looselyMatches(path string, equal func(segment, want string) bool, mayLoseExtension bool) bool {
	// Each router on the way can drop one. A bound keeps a path of many dots cheap.
	const mostExtensions = 8
	for range mostExtensions + 1 {
		if rest, ok := r.cutSegments(path, equal); ok && (r.ending == anything || strings.Trim(rest, "/") == "") {
			return true
		}
		path = strings.TrimRight(path, "/")
		dot := strings.LastIndexAny(path, "./")
		if !mayLoseExtension || dot < 0 || path[dot] != '.' {
			return false
		}
		path = path[:dot]
	}
	return false
}

func exactly(segment, want string) bool { return segment == want }

func equalFoldDecoded(segment, want string) bool {
	decoded, _ := url.PathUnescape(segment) // This cannot fail, since net/url has read it.
	return strings.EqualFold(decoded, want)
}

func (r *route) hasMethod(method string) bool {
	return r.method == "" || r.method == method || r.method == http.MethodGet && method == http.MethodHead
}

// cutSegments matches the route's segments to the start of a path, and returns the rest.
func (r *route) cutSegments(path string, equal func(segment, want string) bool) (rest string, ok bool) {
	for _, want := range r.segments {
		var segment string
		if segment, path = cutSegment(path); segment == "" && path == "" || want != "" && !equal(segment, want) {
			return "", false
		}
	}
	return path, true
}

// cutSegment cuts "/a/b" into "a" and "/b".
func cutSegment(path string) (segment, rest string) {
	path = strings.TrimPrefix(path, "/")
	if i := strings.IndexByte(path, '/'); i >= 0 {
		return path[:i], path[i:]
	}
	return path, ""
}
