package gate

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// route is a parsed entry of Routes, Except or Costs.
type route struct {
	text     string
	method   string   // "" for all
	segments []string // decoded literals, and "" for a parameter
	ending   ending
	// patterned says that a parameter had a pattern, as in {id:[0-9]+}, which is not checked.
	patterned bool
}

// ending is what may follow a route's segments. The values go from narrowest to widest.
type ending uint8

const (
	nothing  ending = iota
	slash           // "/docs/{$}"
	anything        // "/api/", "/api/*", "/api/{rest...}"
)

func (r *Rule) parseEntries(field string, texts []string) (routes []route, err error) {
	for _, text := range texts {
		parsed, err := parseRoute(text)
		if err != nil {
			return nil, r.badEntry(field, text, err.Error())
		}
		// Patterns are not checked, so in Except or Costs one would exempt, or make cheaper,
		// more requests than its author meant.
		if parsed.patterned && field != "Routes" {
			bad := r.badEntry(field, text, "a parameter's pattern would be ignored; write {name}")
			bad.inGo = ", or use When or Cost"
			return nil, bad
		}
		routes = append(routes, parsed)
	}
	return routes, nil
}

func parseRoute(text string) (route, error) {
	r := route{text: text}
	fields := strings.Fields(text)
	if len(fields) == 2 && !strings.Contains(fields[0], "/") {
		r.method, fields = strings.ToUpper(fields[0]), fields[1:]
		if r.method == "*" {
			r.method = ""
		} else if strings.Trim(r.method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") != "" {
			return r, errors.New("it must name one method")
		}
	}
	if len(fields) != 1 || fields[0][0] != '/' {
		return r, errors.New(`it must be a path that starts with "/", after an optional method`)
	}
	segments := strings.Split(fields[0][1:], "/")
	for i, segment := range segments {
		last := i == len(segments)-1
		braced := strings.HasPrefix(segment, "{") && strings.HasSuffix(segment, "}")
		switch {
		case segment == "" && !last: // a doubled slash
		case segment == "", segment == "{$}", segment[0] == '*', braced && strings.HasSuffix(segment, "...}"):
			if !last {
				return r, fmt.Errorf("%q must come last; for one segment write {name}", segment)
			}
			if r.ending = anything; segment == "{$}" {
				r.ending = slash
			}
		case braced, segment[0] == ':':
			r.segments, r.patterned = append(r.segments, ""), r.patterned || braced && strings.Contains(segment, ":")
		default:
			literal, err := parseLiteral(segment)
			if err != nil {
				return r, err
			}
			r.segments = append(r.segments, strings.FieldsFunc(literal, func(c rune) bool { return c == '/' })...)
		}
	}
	return r, nil
}

// parseLiteral decodes a segment, and refuses one that would never match as meant.
func parseLiteral(segment string) (string, error) {
	literal, err := url.PathUnescape(segment)
	switch {
	case err != nil:
		return "", err
	case strings.ContainsAny(segment, "?#"):
		return "", errors.New("a route has no query or fragment")
	case strings.ContainsAny(segment, "{}*") || segment[0] == '<':
		return "", fmt.Errorf("in %q, a parameter must be a whole segment: {name}, :name or a final *", segment)
	case literal == "." || literal == "..":
		return "", fmt.Errorf("it has a %q segment", literal)
	}
	return literal, nil
}

// covers reports whether every request of another route is also one of r.
func (r *route) covers(other *route) bool {
	if !r.hasMethod(other.method) || len(r.segments) > len(other.segments) {
		return false
	}
	for i, segment := range r.segments {
		if segment != "" && segment != other.segments[i] {
			return false
		}
	}
	if len(r.segments) < len(other.segments) {
		return r.ending == anything
	}
	return r.ending == other.ending || r.ending == anything && other.ending == slash
}

// overlaps reports whether some request may be of both routes.
func (r *route) overlaps(other *route) bool {
	if len(r.segments) > len(other.segments) {
		return other.overlaps(r)
	}
	for i, segment := range r.segments {
		if segment != "" && other.segments[i] != "" && !strings.EqualFold(segment, other.segments[i]) {
			return false
		}
	}
	return (r.hasMethod(other.method) || other.hasMethod(r.method)) && (len(r.segments) == len(other.segments) || r.ending == anything)
}

// compareSpecificity orders routes from the most specific: by the first segment
// that differs, a literal before a parameter before a subtree, and then by method.
func compareSpecificity(a, b *route) int {
	return cmp.Or(slices.Compare(a.breadth(), b.breadth()), cmp.Compare(a.methodBreadth(), b.methodBreadth()))
}

func (r *route) breadth() []int {
	const literal, parameter, end = 0, 1, 2
	breadth := make([]int, 0, len(r.segments)+1)
	for _, segment := range r.segments {
		if segment == "" {
			breadth = append(breadth, parameter)
		} else {
			breadth = append(breadth, literal)
		}
	}
	return append(breadth, end+int(r.ending))
}

func (r *route) methodBreadth() int {
	switch r.method {
	case "":
		return 2
	case "GET": // also HEAD
		return 1
	default:
		return 0
	}
}
