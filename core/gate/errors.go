package gate

import (
	"fmt"

	"github.com/weir/weir/core"
)

// FieldError says what is wrong with one field of a [Rule] or of [Options]. It matches
// [core.ErrInvalid]. A field that a rule shares with a check, such as Name or Limit, is
// judged by the limiter, which reports a [core.FieldError] instead.
type FieldError struct {
	// Name is the rule's. It is empty for an option.
	Name string
	// Field is spelled as in Go, such as "Routes".
	Field string
	// Entry is the route at fault, if Field is Routes, Except or Costs.
	Entry string
	// Problem says what is wrong, and the fix.
	Problem string

	ofOptions bool
	inGo      string // continues Problem with a fix that a policy file does not have
}

// Error names the rule, any entry, and the problem.
func (e *FieldError) Error() string {
	switch {
	case e.ofOptions:
		return fmt.Sprintf("%v middleware: %s", core.ErrInvalid, e.Problem)
	case e.Field == "Routes", e.Field == "Except", e.Field == "Costs":
		return fmt.Sprintf("%v rule %.70q: %s entry %q: %s%s", core.ErrInvalid, e.Name, e.Field, e.Entry, e.Problem, e.inGo)
	}
	return fmt.Sprintf("%v rule %.70q: %s", core.ErrInvalid, e.Name, e.Problem)
}

// Unwrap returns [core.ErrInvalid].
func (*FieldError) Unwrap() error { return core.ErrInvalid }

func badOption(field, problem string) error {
	return &FieldError{Field: field, Problem: problem, ofOptions: true}
}

func (r *Rule) badField(field, problem string) error {
	return &FieldError{Name: r.Name, Field: field, Problem: problem}
}

func (r *Rule) badEntry(field, entry, problem string) *FieldError {
	return &FieldError{Name: r.Name, Field: field, Entry: entry, Problem: problem}
}
