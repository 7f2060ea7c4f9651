package gate

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

var (
	subtreeSegment = regexp.MustCompile(`^(?:\*\*?|\*\pL[\pL\w-]*|\{[\pL\w-]+\.\.\.\})$`)
	// parameterSegment captures the pattern of {name:pattern}.
	parameterSegment = regexp.MustCompile(`^(?::[\pL\w-]+|\{[\pL\w-]+(?:\.\w+)*(?::((?:[^{}]|\{[^{}]*\})+))?\})$`)
)

const (
	oneEach    = "give each route an entry of its own"
	wholeForms = "write {name} for one segment, or a final * for everything below"
	noRegexp   = "a route is not a regular expression, and always matches from the path's start to its end; " + wholeForms
)

// foreignSyntax is what other routers and tools give a meaning to. As a literal it would
// match nothing. The first entry that matches is reported, and it captures the character at fault.
var foreignSyntax = []struct {
	pattern *regexp.Regexp
	problem string
}{
	{regexp.MustCompile(`^[:{].*(\?)\}?$`), "a parameter cannot be optional; write one route with it and one without"},
	{regexp.MustCompile(`([?#])`), "a route has no query or fragment; leave that out"},
	{regexp.MustCompile(`^[^*]*?([,;|])`), "a route has no lists or alternatives; " + oneEach},
	{regexp.MustCompile(`([\\^\[\]])|(\$)$|\.(\+)`), noRegexp},
	{regexp.MustCompile(`([{}*<>])|(?:^|[-_.@(])(:)|^(\+|…)$|^(\.)\.\.$`), "a parameter or wildcard must be a whole segment with a plain name; " + wholeForms},
	{regexp.MustCompile("([\"`“”\\p{Cc}\\p{Cf}])"), "there is a quote or an invisible character; remove it"},
}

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
			return r, errors.New("it must name one method, or none for all; " + oneEach)
		}
	}
	switch {
	case len(fields) > 1:
		return r, errors.New("it must be one path, after an optional method; " + oneEach + ", and write %20 for a space")
	case len(fields) == 1 && fields[0][0] == '^':
		return r, errors.New(noRegexp)
	case len(fields) == 0 || fields[0][0] != '/':
		return r, errors.New(`it must be a path that starts with "/", after an optional method`)
	}
	segments := strings.Split(fields[0][1:], "/")
	for i, segment := range segments {
		last := i == len(segments)-1
		parameter := parameterSegment.FindStringSubmatch(segment)
		switch {
		case segment == "" && !last: // a doubled slash
		case segment == "", segment == "{$}", subtreeSegment.MatchString(segment):
			if !last {
				return r, fmt.Errorf("%q must come last; for one segment write {name}", segment)
			}
			r.ending = anything
			if segment == "{$}" {
				r.ending = slash
			}
		case parameter != nil:
			if maySpanSegments(parameter[1]) {
				return r, fmt.Errorf("the pattern of %q may match several segments, but a parameter is one; %s", segment, wholeForms)
			}
			r.segments, r.patterned = append(r.segments, ""), r.patterned || parameter[1] != ""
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

// maySpanSegments reports whether a parameter's pattern might match a slash.
func maySpanSegments(pattern string) bool {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil || pattern == "path" { // Some routers spell a subtree {name:path}.
		return true
	}
	program, err := syntax.Compile(parsed.Simplify())
	return err != nil || slices.ContainsFunc(program.Inst, func(step syntax.Inst) bool { return step.MatchRune('/') })
}

// parseLiteral decodes a segment, and refuses one that would never match as meant.
func parseLiteral(segment string) (string, error) {
	for _, foreign := range foreignSyntax {
		if match := foreign.pattern.FindStringSubmatch(segment); match != nil {
			found := strings.Join(match[1:], "")
			escaped := strings.ReplaceAll(fmt.Sprintf("%%% X", found), " ", "%")
			return "", fmt.Errorf("in %q, %s (for a literal %q write %s)", segment, foreign.problem, found, escaped)
		}
	}
	literal, err := url.PathUnescape(segment)
	switch {
	case err != nil:
		return "", fmt.Errorf(`%w; for a parameter write {name}, and for a literal "%%" write %%25`, err)
	case literal == "." || literal == "..":
		return "", fmt.Errorf("it has a %q segment", literal)
	}
	return literal, nil
}
