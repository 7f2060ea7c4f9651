// Package keyfunc says who is asking: it derives a rate-limit key from a request,
// in the same way under every router.
//
// If a client can invent its key, as with an API key that has not been verified, it
// gets a fresh allowance with each new value. Key on the authenticated [User] or on the [IP].
package keyfunc

import (
	"errors"
	"fmt"
	"net/http"
)

// Func returns the key for a request. If the request has none, the error matches
// [ErrNoKey].
type Func func(Request) (string, error)

// ErrNoKey means that a request lacks what its key is made of. Middleware answers
// 400 with the error's text, and [First] tries its next function.
var ErrNoKey = errors.New("no rate-limit key")

// StatusError makes the middleware answer with Status instead of 500. A key
// function, or any other callback of a rule, can return it.
type StatusError struct {
	_ struct{}

	// Status is an HTTP status from 400 to 599.
	Status int
	// Err is the cause. Below 500 the client is shown its text; otherwise it is
	// only logged.
	Err error
}

// Error returns the text of Err, or of the status if there is no Err.
func (e StatusError) Error() string {
	if e.Err == nil {
		return http.StatusText(e.Status)
	}
	return e.Err.Error()
}

// Unwrap returns Err.
func (e StatusError) Unwrap() error { return e.Err }

// OptionError says what is wrong with one field of [IPOptions], or with an argument.
type OptionError struct {
	_ struct{}

	// Field is spelled as in Go, such as "TrustedProxies".
	Field string
	// Problem says what is wrong.
	Problem string
}

// Error names the field and the problem.
func (e *OptionError) Error() string { return "keyfunc: " + e.Field + ": " + e.Problem }

func badOption(field, format string, args ...any) error {
	return &OptionError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

func missing(what, name string) error {
	return fmt.Errorf("%w: the %s %q is missing or blank", ErrNoKey, what, name)
}

func badRequest(format string, args ...any) error {
	return StatusError{Status: http.StatusBadRequest, Err: fmt.Errorf(format, args...)}
}

// broken returns a Func that always fails. Constructors such as Join cannot return an
// error, so they report bad arguments this way.
func broken(problem string) Func {
	err := errors.New("keyfunc: " + problem)
	return noting(func(Request) (string, error) { return "", err })
}
