// Package recorder watches which status a handler sends.
package recorder

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/felixge/httpsnoop"

	"github.com/weir/weir/core/gate/internal/rpc"
)

// Recorder notes the status of one response. Its zero value is ready to use.
type Recorder struct {
	status   int
	hijacked bool
	header   http.Header
	rpc      rpc.Outcome
}

// Watch returns the writer to give the handler in place of w. It has the same optional
// interfaces as w, such as [http.Flusher], since handlers test for them.
func (r *Recorder) Watch(w http.ResponseWriter) http.ResponseWriter {
	r.header = w.Header()
	watched := httpsnoop.Wrap(w, r.hooks())
	if inner := hiddenHijacker(w); inner != nil {
		return unwrappingTo(watched, r.Watch(inner))
	}
	return watched
}

// Started reports whether the handler has sent a final status or hijacked the connection.
func (r *Recorder) Started() bool { return r.status != 0 || r.hijacked }

// Status returns the status sent, or pending if there is none yet. An RPC's 200 becomes
// the status that its code stands for. Status is zero if that code cannot be seen, or if
// the connection was hijacked.
func (r *Recorder) Status(pending int) int {
	switch {
	case r.hijacked || r.status == http.StatusSwitchingProtocols:
		return 0
	case r.status == 0:
		return r.rpc.Status(pending, r.header)
	default:
		return r.rpc.Status(r.status, r.header)
	}
}

func (r *Recorder) sent(status int) {
	if informational := status < http.StatusOK && status != http.StatusSwitchingProtocols; r.status == 0 && !informational {
		r.status = status
	}
}

// hooks covers each method that starts a response. httpsnoop also passes WriteString
// through the Write hook.
func (r *Recorder) hooks() httpsnoop.Hooks {
	return httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(status int) {
				r.sent(status)
				next(status)
			}
		},
		Write: func(next httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(p []byte) (int, error) {
				r.sent(http.StatusOK)
				if r.rpc.NeedsBody(r.header) {
					_, _ = r.rpc.Write(p)
				}
				return next(p)
			}
		},
		ReadFrom: func(next httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(source io.Reader) (int64, error) {
				if r.rpc.NeedsBody(r.header) {
					source = io.TeeReader(source, &r.rpc)
				}
				n, err := next(source)
				if n > 0 { // net/http sends no header for an empty source.
					r.sent(http.StatusOK)
				}
				return n, err
			}
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc {
			return func() {
				r.sent(http.StatusOK)
				next()
			}
		},
		FlushError: func(next httpsnoop.FlushErrorFunc) httpsnoop.FlushErrorFunc {
			return func() error {
				r.sent(http.StatusOK)
				return next()
			}
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) {
				conn, buffers, err := next()
				r.hijacked = r.hijacked || err == nil
				return conn, buffers, err
			}
		},
	}
}
