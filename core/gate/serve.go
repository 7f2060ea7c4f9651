package gate

import (
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate/internal/recorder"
	"github.com/weir/weir/core/gate/internal/rpc"
)

// Serve runs the handler of a request that was let through, and returns its error. It keeps the
// rate-limit headers on the response. Then, also after a panic, it applies RefundOn, CountOn and ResetOn, and
// frees the request's InFlight slots: after a hijack, once the connection is closed.
//
// w points to where the handler gets its writer. If a rule applied, Serve puts a writer
// there that watches the response, until the handler returns. If the handler has then sent
// nothing, unsent is asked what the framework will send: zero if it is not known.
func (v *Verdict) Serve(w *http.ResponseWriter, handler func() error, unsent func(error) int) (err error) {
	if !v.Decided {
		return handler()
	}
	s, original := &serving{verdict: v}, *w
	s.holders.Store(1)
	s.sent.Listener = s
	defer s.letGo()
	*w = s.sent.Watch(original)

	pending := http.StatusInternalServerError // If the handler panics, this stays.
	defer func() {
		*w = original
		if !s.sent.Started() {
			v.report.write(original.Header())
		}
		if v.NeedsStatus() {
			v.settle(s.status(pending, err), s.heard.Load())
		}
	}()
	err = handler()
	if !s.sent.Started() {
		pending = unsent(err)
	}
	return err
}

// serving is a request in its handler.
type serving struct {
	verdict *Verdict
	sent    recorder.Recorder
	// holders counts what needs the request's slots: the handler, and a hijacked connection.
	holders atomic.Int32
	// heard says that the client was still there when the header was sent.
	heard atomic.Bool
}

// BeforeHeader implements [recorder.Listener].
func (s *serving) BeforeHeader(header http.Header) {
	s.heard.Store(s.verdict.request.Context().Err() == nil)
	s.verdict.report.write(header)
}

// Hijacked implements [recorder.Listener].
func (s *serving) Hijacked(conn net.Conn) net.Conn {
	if !slices.ContainsFunc(s.verdict.applied, func(a application) bool { return is[core.InFlight](a.check.Limit) }) {
		return conn
	}
	s.holders.Add(1)
	return recorder.OnClose(conn, s.letGo)
}

func (s *serving) letGo() {
	if s.holders.Add(-1) == 0 {
		s.verdict.release()
	}
}

// status returns the one that the rules are to see, or zero if none should earn a refund.
func (s *serving) status(pending int, err error) int {
	v, status := s.verdict, s.sent.Status(pending)
	switch {
	case err != nil && status < http.StatusBadRequest:
		return 0 // The handler failed, so this is no success.
	case s.sent.SentMessage() && rpc.CutByClient(v.request, status, time.Since(v.asked)):
		return 0
	}
	return status
}
