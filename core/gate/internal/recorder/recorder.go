// Package recorder watches which status a handler sends.
package recorder

import (
	"net"
	"net/http"

	"github.com/felixge/httpsnoop"

	"github.com/weir/weir/core/gate/internal/rpc"
)

// Listener hears what becomes of a response.
type Listener interface {
	// BeforeHeader is called when the final header may be about to leave.
	BeforeHeader(http.Header)
	// Hijacked returns the connection to give the handler in place of the real one.
	Hijacked(net.Conn) net.Conn
}

// Recorder notes the status of one response.
type Recorder struct {
	Listener Listener

	status   int
	hijacked bool
	header   http.Header
	rpc      rpc.Outcome
	usual    writer
}

// Watch returns the writer to give the handler in place of w. It keeps the optional
// interfaces that handlers test for, such as [http.Flusher].
func (r *Recorder) Watch(w http.ResponseWriter) http.ResponseWriter {
	r.header = w.Header()
	if _, isUsual := w.(http1Writer); isUsual && r.usual.recorder == nil { // httpsnoop's closures cost a tenth of gin's rate.
		r.usual = writer{w, r}
		return &r.usual
	}
	watched := httpsnoop.Wrap(w, (&writer{w, r}).hooks())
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

// SentMessage reports whether the response is an RPC's, and has had more than its outcome.
func (r *Recorder) SentMessage() bool { return r.rpc.SentMessage() }

func (r *Recorder) sent(status int) {
	if informational := status < http.StatusOK && status != http.StatusSwitchingProtocols; r.status == 0 && !informational {
		r.Listener.BeforeHeader(r.header)
		r.status = status
	}
}
