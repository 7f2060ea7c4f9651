package keyfunc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const maxBody = 64 << 10

var errBodyTooLarge = StatusError{
	Status: http.StatusRequestEntityTooLarge,
	Err:    fmt.Errorf("the body is larger than %d KiB", maxBody>>10),
}

// Body keys on a field of a form or of a top-level JSON object, such as a login
// name. The handler can still read the whole body. One over 64 KiB is answered
// with 413.
//
// A client must not be counted under one value while the handler reads another. So
// the answer is 400 if the field is repeated, spelled in another letter case or also
// in the query, or if the body is malformed, compressed or of another type. A GET
// without a body may have the field in its query.
func Body(field string) Func {
	return noting(func(r Request) (string, error) {
		found := occurrences{field: field}
		found.addAll(r.HTTP.URL.Query())
		if found.count == 1 && !found.otherCase && r.HTTP.Method == http.MethodGet && r.HTTP.ContentLength == 0 {
			return only("field", field, found.value) // A form that is sent by GET, or filled in by a link.
		} else if found.count > 0 {
			return "", badRequest("the field %q belongs in the body, not in the query", field)
		}
		body, err := peekBody(r.HTTP)
		if err != nil {
			return "", err
		}
		// Earlier middleware may have parsed a form, and put back all, some or none of the body.
		parsed := occurrences{field: field}
		if parsed.addAll(r.HTTP.PostForm); len(body) == 0 {
			found = parsed
		} else if err := found.addBody(body, r.HTTP.Header); err != nil {
			return "", err
		}
		switch {
		case found.otherCase:
			return "", badRequest("the body spells the field %q in another letter case", field)
		case found.count > 1, parsed.count > 0 && parsed != found:
			return "", badRequest("the body has the field %q more than once", field)
		case strings.TrimSpace(found.value) == "":
			return "", missing("body field", field)
		}
		return found.value, nil
	})
}

// replay gives the handler the bytes that were already read, and then the rest of the body.
type replay struct {
	io.Reader
	io.Closer
}

// failing gives the handler the read error that we met. The original body might
// report it only once.
type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// peekBody reads the body and puts it back, whatever the result.
func peekBody(r *http.Request) ([]byte, error) {
	if r.ContentLength > maxBody {
		return nil, errBodyTooLarge
	}
	if r.Body == nil || r.Body == http.NoBody {
		return nil, nil
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	var rest io.Reader = r.Body
	if err != nil {
		rest = failing{err}
	}
	r.Body = replay{io.MultiReader(bytes.NewReader(body), rest), r.Body}

	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, StatusError{Status: http.StatusRequestEntityTooLarge, Err: tooLarge}
	}
	switch {
	case err != nil:
		return nil, badRequest("the body could not be read")
	case len(body) > maxBody:
		return nil, errBodyTooLarge
	}
	return body, nil
}
