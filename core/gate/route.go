package gate

import (
	"cmp"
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
