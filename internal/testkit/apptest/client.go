package apptest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
)

// Response is what a client received. If the request failed, Body is the error.
type Response struct {
	Status int
	http.Header
	Body string
}

// Request builds "METHOD /path body", with headers in pairs.
func (a *App) Request(ctx context.Context, line string, headers ...string) *http.Request {
	parts := append(strings.SplitN(line, " ", 3), "")
	r, _ := http.NewRequestWithContext(ctx, parts[0], a.url+parts[1], strings.NewReader(parts[2]))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	return r
}

// Send makes a request and reads its whole response.
func Send(r *http.Request) Response {
	got, err := http.DefaultClient.Do(r)
	if err != nil {
		return Response{Body: err.Error()}
	}
	defer func() { _ = got.Body.Close() }()
	body, _ := io.ReadAll(got.Body)
	return Response{got.StatusCode, got.Header, string(body)}
}

// Gets sends a request, and requires a status.
func (a *App) Gets(status int, line string, headers ...string) Response {
	a.t.Helper()
	got := Send(a.Request(a.t.Context(), line, headers...))
	assert.Equal(a.t, line+" ("+got.Body+")", got.Status, status)
	return got
}

// Has requires headers, in pairs.
func (r Response) Has(t *testing.T, headers ...string) {
	t.Helper()
	for i := 0; i < len(headers); i += 2 {
		assert.Equal(t, headers[i], strings.Join(r.Values(headers[i]), ","), headers[i+1])
	}
}
