package policyfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

// Problem is an error or a warning. Its text is safe to print on a terminal.
type Problem struct {
	// Line counts from 1.
	Line int `json:"line"`
	// Field is a path such as "rules[0].limit.per". It is empty for the file as a whole.
	Field string `json:"field"`
	// Message says what is wrong, and the fix.
	Message string `json:"message"`
}

// String returns the problem as one line.
func (p Problem) String() string {
	if p.Field == "" {
		return fmt.Sprintf("line %d: %s", p.Line, p.Message)
	}
	return fmt.Sprintf("line %d: %s: %s", p.Line, p.Field, p.Message)
}

// Problems is all the errors of a policy, in the order of their lines.
type Problems []Problem

// Error returns a heading, and a line for each problem.
func (ps Problems) Error() string {
	lines := []string{core.ErrInvalid.Error() + " policy:"}
	for _, p := range ps {
		lines = append(lines, p.String())
	}
	return strings.Join(lines, "\n  ")
}

// Unwrap returns [core.ErrInvalid].
func (Problems) Unwrap() error { return core.ErrInvalid }

func (ps Problems) sorted() Problems {
	slices.SortStableFunc(ps, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return ps
}

func (ps Problems) asError() error {
	if len(ps) == 0 {
		return nil
	}
	return ps.sorted()
}

// reader collects problems and goes on, so that they can all be reported at once.
type reader struct{ problems Problems }

func (r *reader) report(at *node, message string) {
	r.problems = append(r.problems, Problem{Line: at.line, Field: printable(at.path), Message: printable(message)})
}

// printable replaces the characters with which a file could control a terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if strconv.IsPrint(c) {
			return c
		}
		return '?'
	}, text)
}

// relay reports an error of the Go API at its place in the file. Leaving validation to that
// API means that a file and a program accept the same rules.
func (r *reader) relay(at *node, err error) {
	message := err.Error()
	if bad, ok := errors.AsType[*keyfunc.OptionError](err); ok {
		message = bad.Problem
	}
	if bad, ok := errors.AsType[*gate.FieldError](err); ok { // A file can cause one only by a route.
		message = fmt.Sprintf("%q: %s", bad.Entry, bad.Problem)
	}
	if bad, ok := errors.AsType[*core.FieldError](err); ok {
		message = snakeCase(bad.Field) + " " + bad.Problem
		if fold(at.name) == fold(bad.Field) {
			message = "it " + bad.Problem
		}
	}
	r.report(at, message)
}
