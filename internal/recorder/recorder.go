// Package recorder watches which status a handler sends.
package recorder

import (
	"bufio"
	"io"
	"net"
	"net/http"
)

// Writer is a response writer that notes the status, and still flushes and hijacks.
type Writer struct {
	http.ResponseWriter
	status   int
	hijacked bool
}

// Status returns the status sent, pending if there is none yet, or zero if the
// connection was hijacked.
func (w *Writer) Status(pending int) int {
	switch {
	case w.hijacked || w.status == http.StatusSwitchingProtocols:
		return 0
	case w.status == 0:
		return pending
	default:
		return w.status
	}
}

func (w *Writer) sent(status int) {
	if informational := status < http.StatusOK && status != http.StatusSwitchingProtocols; w.status == 0 && !informational {
		w.status = status
	}
}

// WriteHeader implements [http.ResponseWriter].
func (w *Writer) WriteHeader(status int) {
	w.sent(status)
	w.ResponseWriter.WriteHeader(status)
}

// Write implements [http.ResponseWriter].
func (w *Writer) Write(p []byte) (int, error) {
	w.sent(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

// ReadFrom keeps sendfile working.
func (w *Writer) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 {
		w.sent(http.StatusOK)
	}
	return n, err
}

// Flush implements [http.Flusher].
func (w *Writer) Flush() { _ = w.FlushError() }

// FlushError is Flush for [http.ResponseController].
func (w *Writer) FlushError() error {
	w.sent(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Hijack implements [http.Hijacker].
func (w *Writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	w.hijacked = w.hijacked || err == nil
	return conn, buffers, err
}

// Unwrap lets [http.ResponseController] reach the rest of the writer.
func (w *Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
