package gate

import (
	"net/http"

	"github.com/weir/weir/core/gate/internal/recorder"
	"github.com/weir/weir/core/gate/internal/rpc"
)

// Serve runs the handler of a request that was let through, calls [Verdict.Finish] with its
// status, also after a panic, and returns its error.
//
// w points to where the handler gets its writer. If a rule depends on the status, Serve puts
// a writer there that watches the response, until the handler returns. If the handler has
// then sent nothing, unsent is asked what the framework will send: zero if it is not known.
func (v *Verdict) Serve(w *http.ResponseWriter, handler func() error, unsent func(error) int) error {
	status := http.StatusInternalServerError // If the handler panics, Finish gets this.
	defer func() { v.Finish(status) }()
	if !v.NeedsStatus() {
		return handler()
	}
	var sent recorder.Recorder
	original := *w
	*w = sent.Watch(original)
	defer func() { *w = original }()
	err, pending := handler(), 0
	if !sent.Started() {
		pending = unsent(err)
	}
	status = sent.Status(pending)
	if err != nil && status < http.StatusBadRequest {
		status = 0 // The handler failed, so a status below 400 must not earn a refund.
	}
	return err
}

// Outcome reads how an RPC ended, which its HTTP status does not show. It is for an adapter
// that cannot use [Verdict.Serve], because its framework's writer has a type of its own.
// The zero value is ready for one response.
type Outcome struct{ rpc rpc.Outcome }

// Wrote takes the response's header and the next part of its body.
func (o *Outcome) Wrote(header http.Header, p []byte) {
	if o.rpc.NeedsBody(header) {
		_, _ = o.rpc.Write(p)
	}
}

// Status returns the status to give [Verdict.Finish]. That is the one sent, unless it is an
// RPC's 200: then it is that of the RPC's code, or zero if the code cannot be seen.
func (o *Outcome) Status(header http.Header, sent int) int { return o.rpc.Status(sent, header) }
