package recorder

import (
	"bufio"
	"io"
	"net"
	"net/http"

	"github.com/felixge/httpsnoop"
)

// http1Writer has the optional interfaces of net/http's writer for HTTP/1, and of gin's, that a handler cannot do without.
type http1Writer interface {
	http.Flusher
	http.Hijacker
	CloseNotify() <-chan bool
}

// writer tells a recorder of each call that starts a response. It can stand in for an http1Writer.
type writer struct {
	http.ResponseWriter
	recorder *Recorder
}

// hooks lends those calls to a wrapper of any other writer. httpsnoop passes WriteString through Write.
func (w *writer) hooks() httpsnoop.Hooks {
	return httpsnoop.Hooks{
		WriteHeader: func(httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc { return w.WriteHeader },
		Write:       func(httpsnoop.WriteFunc) httpsnoop.WriteFunc { return w.Write },
		ReadFrom:    func(httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc { return w.ReadFrom },
		Flush:       func(httpsnoop.FlushFunc) httpsnoop.FlushFunc { return w.Flush },
		FlushError:  func(httpsnoop.FlushErrorFunc) httpsnoop.FlushErrorFunc { return w.FlushError },
		Hijack:      func(httpsnoop.HijackFunc) httpsnoop.HijackFunc { return w.Hijack },
	}
}

func (w *writer) WriteHeader(status int) {
	w.recorder.sent(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(p []byte) (int, error) {
	r := w.recorder
	r.sent(http.StatusOK)
	if r.rpc.NeedsBody(r.header) {
		_, _ = r.rpc.Write(p)
	}
	return w.ResponseWriter.Write(p)
}

func (w *writer) WriteString(s string) (int, error) { return w.Write([]byte(s)) }

func (w *writer) ReadFrom(source io.Reader) (int64, error) {
	r := w.recorder
	if r.rpc.NeedsBody(r.header) {
		source = io.TeeReader(source, &r.rpc)
	}
	if r.status == 0 {
		r.Listener.BeforeHeader(r.header)
	}
	n, err := io.Copy(w.ResponseWriter, source)
	if n > 0 && r.status == 0 { // net/http sends no header for an empty source.
		r.status = http.StatusOK
	}
	return n, err
}

func (w *writer) Flush() { _ = w.FlushError() }

func (w *writer) FlushError() error {
	w.recorder.sent(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.recorder.hijacked, conn = true, w.recorder.Listener.Hijacked(conn)
	}
	return conn, buffers, err
}

func (w *writer) CloseNotify() <-chan bool { return w.ResponseWriter.(http1Writer).CloseNotify() }

func (w *writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }
