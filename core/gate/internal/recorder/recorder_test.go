package recorder_test

import (
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir/core/gate/internal/recorder"
	"github.com/weir/weir/internal/testkit/assert"
)

// logging and flushingLogging are writers as other middleware makes them.
type (
	logging         struct{ http.ResponseWriter }
	flushingLogging struct{ logging }
)

func (w logging) Unwrap() http.ResponseWriter { return w.ResponseWriter }
func (w flushingLogging) Flush()              { _ = http.NewResponseController(w.ResponseWriter).Flush() }

type deaf struct{}

func (deaf) BeforeHeader(http.Header)        {}
func (deaf) Hijacked(conn net.Conn) net.Conn { return conn }

// onEachWriter runs a test with net/http's own writer, bare and inside other middleware's.
func onEachWriter(t *testing.T, test func(*testing.T, http.ResponseWriter)) {
	for name, wrap := range map[string]func(http.ResponseWriter) http.ResponseWriter{
		"bare":             func(w http.ResponseWriter) http.ResponseWriter { return w },
		"Unwrap":           func(w http.ResponseWriter) http.ResponseWriter { return logging{w} },
		"Flush and Unwrap": func(w http.ResponseWriter) http.ResponseWriter { return flushingLogging{logging{logging{w}}} },
	} {
		t.Run(name, func(t *testing.T) {
			done := make(chan struct{})
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				defer close(done)
				test(t, wrap(w))
			}))
			server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // Some tests send a second status.
			server.Start()
			defer server.Close()
			if response, err := server.Client().Get(server.URL); err == nil { // A hijacked connection has no response.
				defer func() { _ = response.Body.Close() }()
			}
			<-done
		})
	}
}

func TestTheStatusIsTheOneThatTheClientGets(t *testing.T) {
	const pending = 299
	// Hiding WriteTo makes io.Copy use the writer's ReadFrom.
	copyText := func(w io.Writer, text string) { _, _ = io.Copy(w, struct{ io.Reader }{strings.NewReader(text)}) }
	for name, c := range map[string]struct {
		handle func(http.ResponseWriter)
		status int
	}{
		"nothing":             {func(http.ResponseWriter) {}, pending},
		"two statuses":        {func(w http.ResponseWriter) { w.WriteHeader(401); w.WriteHeader(200) }, 401},
		"early hints":         {func(w http.ResponseWriter) { w.WriteHeader(103); w.WriteHeader(401) }, 401},
		"switching protocols": {func(w http.ResponseWriter) { w.WriteHeader(101) }, 0},
		"Write":               {func(w http.ResponseWriter) { _, _ = w.Write([]byte("a")) }, 200},
		"WriteString":         {func(w http.ResponseWriter) { _, _ = io.WriteString(w, "a") }, 200},
		"ReadFrom":            {func(w http.ResponseWriter) { copyText(w, "a") }, 200},
		"an empty ReadFrom":   {func(w http.ResponseWriter) { copyText(w, ""); w.WriteHeader(502) }, 502},
		"Flush":               {func(w http.ResponseWriter) { _ = http.NewResponseController(w).Flush() }, 200},
		"Hijack": {func(w http.ResponseWriter) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_ = conn.Close()
			}
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			onEachWriter(t, func(t *testing.T, w http.ResponseWriter) {
				response := recorder.Recorder{Listener: deaf{}}
				c.handle(response.Watch(w))
				assert.Equal(t, "status", response.Status(pending), c.status)
			})
		})
	}
}

func is[Interface any](w http.ResponseWriter) bool {
	_, ok := w.(Interface)
	return ok
}

func interfacesOf(w http.ResponseWriter) string {
	return fmt.Sprint(is[http.Flusher](w), is[http.Hijacker](w), is[http.Pusher](w), is[io.ReaderFrom](w),
		is[io.StringWriter](w), is[interface{ CloseNotify() <-chan bool }](w))
}

func TestTheWatchedWriterHasTheInterfacesOfTheRealOne(t *testing.T) {
	test := func(t *testing.T, w http.ResponseWriter) {
		assert.Equal(t, "interfaces", interfacesOf(new(recorder.Recorder).Watch(w)), interfacesOf(w))
	}
	onEachWriter(t, test)
	test(t, httptest.NewRecorder())
}
