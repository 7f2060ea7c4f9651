package ginmw

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/weir/weir/core/gate"
)

var errRecorded = errors.New("the handler recorded an error")

// serve runs the rest of the chain through [gate.Verdict.Serve].
func serve(c *gin.Context, v *gate.Verdict) {
	if !v.Decided {
		c.Next()
		return
	}
	w, earlierErrors := &writer{ResponseWriter: c.Writer, watched: bodyOnly{c.Writer}}, len(c.Errors)
	c.Writer = w
	defer func() { c.Writer = w.ResponseWriter }()
	_ = v.Serve(&w.watched, func() error {
		c.Next()
		if len(c.Errors) > earlierErrors {
			return errRecorded
		}
		return nil
	}, func(err error) int {
		if err != nil || c.IsAborted() && w.chosen() == http.StatusOK {
			return 0 // Outer middleware may still send a failure.
		}
		return w.chosen()
	})
}

// writer gives gin's handlers the type that they need, and sends what they write through the gate's writer.
type writer struct {
	gin.ResponseWriter
	watched http.ResponseWriter
	status  int
}

// bodyOnly lets the gate hear of a status, and leaves it to gin and its middleware when to send that.
type bodyOnly struct{ gin.ResponseWriter }

func (bodyOnly) WriteHeader(int) {}

// chosen returns the handler's status, which middleware that buffers may keep from gin's Status.
func (w *writer) chosen() int { return cmp.Or(w.status, w.Status()) }

// WriteHeader only chooses a status in gin. It is sent with the first output.
func (w *writer) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) WriteHeaderNow() {
	w.watched.WriteHeader(w.chosen())
	w.ResponseWriter.WriteHeaderNow()
}

func (w *writer) Write(p []byte) (int, error) {
	w.watched.WriteHeader(w.chosen())
	return w.watched.Write(p)
}

func (w *writer) WriteString(s string) (int, error) {
	w.watched.WriteHeader(w.chosen())
	return io.WriteString(w.watched, s)
}

func (w *writer) Flush() {
	w.watched.WriteHeader(w.chosen())
	w.ResponseWriter.Flush()
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.watched).Hijack()
}

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
