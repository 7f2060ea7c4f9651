package keyfunc

import (
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"
)

// Header keys on the value of a request header. Repeated with different values,
// it is answered with 400. For a token in Authorization, use [Bearer].
func Header(name string) Func {
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	if name == "Host" { // net/http moves this header to Request.Host.
		return func(r Request) (string, error) { return only("header", name, strings.ToLower(r.HTTP.Host)) }
	}
	return noting(func(r Request) (string, error) {
		value, err := only("header", name, r.HTTP.Header[name]...)
		return strings.TrimSpace(value), err
	})
}

// Bearer keys on the token in the Authorization header, whatever the scheme's letter
// case and the spacing. A header with another scheme is [ErrNoKey]. One that is repeated
// with different values, or has text after the token, is answered with 400.
//
// Verify the token first, or a client gets a fresh allowance with each one that it invents.
func Bearer() Func {
	return noting(func(r Request) (string, error) {
		value, err := only("header", "Authorization", r.HTTP.Header["Authorization"]...)
		if err != nil {
			return "", err
		}
		switch words := strings.Fields(value); {
		case len(words) < 2 || !strings.EqualFold(words[0], "Bearer"):
			return "", errNoBearer
		case len(words) > 2:
			// A handler might ignore the extra text, and each variation would be a new key.
			return "", badRequest("the header %q has text after its token", "Authorization")
		default:
			return words[1], nil
		}
	})
}

var errNoBearer = fmt.Errorf(`%w: the header "Authorization" has no bearer token`, ErrNoKey)

// Query keys on the value of a query parameter. Repeated with different values,
// it is answered with 400.
func Query(name string) Func {
	return noting(func(r Request) (string, error) { return only("query parameter", name, r.HTTP.URL.Query()[name]...) })
}

// Param keys on a path parameter.
func Param(name string) Func {
	return func(r Request) (string, error) { return only("path parameter", name, r.Param(name)) }
}

// only returns the value of a header or parameter. If it is repeated, the values must
// agree, since the handler might read any of them.
func only(what, name string, values ...string) (string, error) {
	for _, value := range values {
		if value != values[0] {
			return "", badRequest("the %s %q is repeated with different values", what, name)
		}
	}
	if len(values) == 0 || strings.TrimSpace(values[0]) == "" {
		return "", missing(what, name)
	}
	return values[0], nil
}

var errNoUser = fmt.Errorf("%w: the request has no authenticated user", ErrNoKey)

// User keys on [Request.Value] of key, which authentication has set earlier to a
// string, an integer or a [fmt.Stringer].
func User(key any) Func {
	if key == nil || !reflect.TypeOf(key).Comparable() {
		return broken("the key given to User is nil or not comparable")
	}
	errMissing := errNoUser
	if name := reflect.ValueOf(key); name.Kind() == reflect.String {
		errMissing = fmt.Errorf("%w (%q)", errNoUser, name.String())
	}
	return noting(func(r Request) (string, error) {
		user, err := userText(r.Value(key))
		if err == nil && strings.TrimSpace(user) == "" {
			return "", errMissing
		}
		return user, err
	})
}

func userText(user any) (string, error) {
	v := reflect.ValueOf(user)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return "", nil
	}
	switch stringer, ok := user.(fmt.Stringer); {
	case ok:
		return stringer.String(), nil
	case v.Kind() == reflect.String:
		return v.String(), nil
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), nil
	}
	return "", fmt.Errorf("keyfunc: the user is a %T, not a string, an integer or a fmt.Stringer", user)
}

// Global gives everyone the same key, "global".
func Global() Func {
	return func(Request) (string, error) { return "global", nil }
}
