package policyfile

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/duration"
)

var wordSeparators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold makes "lock_for", "LockFor" and "lock-for" one word.
func fold(word string) string { return wordSeparators.Replace(strings.ToLower(word)) }

var wordStart = regexp.MustCompile(`([a-z\d])([A-Z])`)

// snakeCase turns a field's name in Go, such as "LockFor", into that in a file.
func snakeCase(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "${1}_$2"))
}

// lookUp finds one of the format's own words in any spelling, and returns its usual one.
func lookUp[T any](words map[string]T, typed string) (word string, found bool) {
	typed = fold(typed)
	for word := range words {
		if fold(word) == typed {
			return word, true
		}
	}
	return "", false
}

func listed[T any](words map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(words)), ", ")
}

// fieldReaders has a function for each field that a mapping may hold.
type fieldReaders map[string]func(*node)

// fields reads a mapping, and returns the fields that it found under their usual names.
func (r *reader) fields(n *node, required []string, readers fieldReaders) map[string]*node {
	if n.kind != mapping {
		r.report(n, `it must hold fields, each written "field: value", such as `+strings.Join(required, " and "))
		return nil
	}
	found := map[string]*node{}
	for _, child := range n.children {
		switch name, known := lookUp(readers, child.name); {
		case !known:
			r.report(child, "there is no such field here; check its spelling and indentation, and use one of "+listed(readers))
		case found[name] != nil:
			r.report(child, fmt.Sprintf("the field is already set at line %d; remove one of the two", found[name].line))
		default:
			found[name] = child
			readers[name](child)
		}
	}
	for _, name := range required {
		if found[name] == nil {
			r.reportMissing(n, name)
		}
	}
	return found
}

func (r *reader) reportMissing(n *node, field string) {
	r.report(n, fmt.Sprintf("the field %q is missing; add it", field))
}

// entries returns the values of a mapping whose names are the author's own. Two names
// are the same if identity makes them so.
func (r *reader) entries(n *node, example string, identity func(string) string) (entries []*node) {
	if n.kind != mapping || len(n.children) == 0 {
		r.report(n, "it must hold at least one entry, such as "+example)
		return nil
	}
	lineOf := map[string]int{}
	for _, child := range n.children {
		if first, repeated := lineOf[identity(child.name)]; repeated {
			r.report(child, fmt.Sprintf("the entry is already set at line %d; remove one of the two", first))
			continue
		}
		lineOf[identity(child.name)], entries = child.line, append(entries, child)
	}
	return entries
}

func (r *reader) text(n *node) (text string, ok bool) {
	switch {
	case n.kind == list || n.kind == mapping:
		r.report(n, "it must be one value, not a list or fields; put quotes around a value with a colon or brackets")
	case n.text == "":
		r.report(n, "it has no value; give it one, or remove it")
	}
	return n.text, n.text != ""
}

func (r *reader) texts(n *node) iter.Seq2[*node, string] {
	return func(yield func(*node, string) bool) {
		for _, item := range n.items() {
			if text, ok := r.text(item); ok && !yield(item, text) {
				return
			}
		}
	}
}

// maxCount is the limiter's bound on any count.
const maxCount = 1_000_000_000_000

// integer returns least for a wrong value, so that one mistake does not cause more reports.
func (r *reader) integer(n *node, least, most int64) int64 {
	text, ok := r.text(n)
	if !ok {
		return least
	}
	number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		r.report(n, fmt.Sprintf("%.40q is not a whole number; write only digits, such as 1000", text))
	case number < least || number > most: // ParseInt gives its own bound for a number beyond it.
		r.report(n, fmt.Sprintf("it is %.40s, and must be from %d to %d", text, least, most))
	default:
		return number
	}
	return least
}

func (r *reader) duration(n *node) time.Duration {
	text, ok := r.text(n)
	if !ok {
		return 0
	}
	length, err := duration.Parse(text)
	switch {
	case strings.Trim(text, "0123456789.") == "" && err != nil:
		r.report(n, fmt.Sprintf("%.40s has no unit; write %.40[1]ss for seconds, or use ms, m, h or d", text))
	case err != nil:
		r.report(n, err.Error())
	case length < time.Millisecond || length > 366*24*time.Hour:
		r.report(n, fmt.Sprintf("it is %.40s, and must be from 1ms to 366d", text))
	default:
		return length
	}
	return 0
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func choice[T any](r *reader, n *node, choices map[string]T) T {
	text, ok := r.text(n)
	word, known := lookUp(choices, text)
	if ok && !known {
		r.report(n, fmt.Sprintf("%.40q is not known; use one of %s", text, listed(choices)))
	}
	return choices[word]
}
