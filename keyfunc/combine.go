package keyfunc

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Join keys on all the parts together. Different parts never give the same key.
func Join(parts ...Func) Func {
	if !usable(parts) {
		return broken("Join needs at least one function, and none may be nil")
	}
	parts = slices.Clone(parts)
	return func(r Request) (string, error) {
		keys := make([]string, 0, 4)
		for _, part := range parts {
			key, err := part.find(r)
			if err != nil {
				return "", err
			}
			keys = append(keys, key)
		}
		return JoinKey(keys...), nil
	}
}

// JoinKey returns the key that [Join] gives when its functions return parts.
func JoinKey(parts ...string) string {
	key := make([]byte, 0, 128)
	for _, part := range parts {
		key = append(append(strconv.AppendInt(key, int64(len(part)), 10), ':'), part...)
	}
	return string(key)
}

// First keys on the first function that finds a key. Keys from different functions
// never collide, so a user named "192.0.2.1" does not share that address's counter.
// Any error but [ErrNoKey] ends the search.
func First(choices ...Func) Func {
	if !usable(choices) {
		return broken("First needs at least one function, and none may be nil")
	}
	choices = slices.Clone(choices)
	return func(r Request) (string, error) {
		absent := make([]error, 0, 4)
		for i, choice := range choices {
			key, err := choice.find(r)
			if err == nil {
				return FirstKey(i, key), nil
			}
			if !errors.Is(err, ErrNoKey) {
				return "", err
			}
			absent = append(absent, err)
		}
		return "", errors.Join(absent...)
	}
}

// FirstKey returns the key that [First] gives when the function at index, counted
// from 0, returns key.
func FirstKey(index int, key string) string { return strconv.Itoa(index) + "/" + key }

// Map keys on a function of another key, for example [strings.ToLower]. Give it
// whatever the handler does to the value before it looks up an account.
func Map(key Func, change func(string) string) Func {
	if key == nil || change == nil {
		return broken("Map was given a nil function")
	}
	return func(r Request) (string, error) {
		value, err := key.find(r)
		if err != nil {
			return "", err
		}
		if value = change(value); strings.TrimSpace(value) == "" {
			return "", errBlank
		}
		return value, nil
	}
}

var errBlank = fmt.Errorf("%w: the value is blank", ErrNoKey)

// Has returns a test of whether a request has a key, for a rule's When. An error other than
// [ErrNoKey], such as a repeated header, is not "no": middleware refuses the request with it.
func Has(key Func) func(Request) bool {
	if key == nil {
		key = broken("Has was given a nil function")
	}
	return func(r Request) bool {
		_, err := key.find(r)
		return !errors.Is(err, ErrNoKey)
	}
}

// find calls f, reports an empty key as [ErrNoKey], and notes any other error in the request.
func (f Func) find(r Request) (string, error) {
	key, err := f(r)
	if err == nil && key == "" {
		return "", errBlank
	}
	if err != nil && r.fault != nil && !errors.Is(err, ErrNoKey) {
		*r.fault = err
	}
	return key, err
}

// noting returns f, with its errors noted as find does.
func noting(f Func) Func { return f.find }

func usable(funcs []Func) bool {
	return len(funcs) > 0 && !slices.ContainsFunc(funcs, func(f Func) bool { return f == nil })
}
