package ginmw

import (
	"bufio"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/weir/weir/core/gate"
)

// serve stands in for [gate.Verdict.Serve], since gin's handlers need a [gin.ResponseWriter].
func serve(c *gin.Context, v *gate.Verdict) {
	status := http.StatusInternalServerError // If the handler panics, Finish gets this.
	defer func() { v.Finish(status) }()
	if !v.NeedsStatus() {
		c.Next()
		return
	}
	watched, earlierErrors := &writer{ResponseWriter: c.Writer}, len(c.Errors)
	c.Writer = watched
	defer func() { c.Writer = watched.ResponseWriter }()
	c.Next()
	status = watched.finalStatus(len(c.Errors) > earlierErrors, c.IsAborted())
}

// writer notes a hijack and an RPC's outcome. gin's own writer reports both as a 200.
type writer struct {
	gin.ResponseWriter
	hijacked bool
	outcome  gate.Outcome
}

func (w *writer) Write(p []byte) (int, error) {
	w.outcome.Wrote(w.Header(), p)
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	w.outcome.Wrote(w.Header(), []byte(s))
	return w.ResponseWriter.WriteString(s)
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.hijacked = true
	return w.ResponseWriter.Hijack()
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// finalStatus returns the status that the client gets, or zero if it is not known.
// It is not known after a hijack, or if the handler recorded an error or aborted without
// sending a failure status, because outer middleware may still send one.
func (w *writer) finalStatus(failed, aborted bool) int {
	status := w.outcome.Status(w.Header(), w.Status())
	switch {
	case w.hijacked, status == http.StatusSwitchingProtocols,
		failed && (!w.Written() || status < http.StatusBadRequest),
		aborted && !w.Written() && status == http.StatusOK:
		return 0
	}
	return status
}
