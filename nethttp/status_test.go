package nethttp_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/weir/weir/internal/testkit/apptest"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// fileSender is a writer that notes what it is asked to send, as net/http's does for sendfile.
type fileSender struct {
	http.ResponseWriter
	source io.Reader
}

func (w *fileSender) ReadFrom(source io.Reader) (int64, error) {
	w.source = source
	return 1, nil
}

func TestAFileReachesTheServersWriterAsItIs(t *testing.T) {
	a, w := apptest.New(t, redistest.Mini(t)), &fileSender{ResponseWriter: httptest.NewRecorder()}
	wrap(a, apptest.PerMinute("api", 9), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, "status_test.go")
	})).ServeHTTP(w, httptest.NewRequest("GET", "/", nil))
	assert.Equal(t, "the source", fmt.Sprintf("%T", w.source.(*io.LimitedReader).R), "*os.File")
}

func TestAnInformationalStatusIsNotTheFinalOne(t *testing.T) {
	a, rule := apptest.New(t, redistest.Mini(t)), apptest.PerMinute("api", 1)
	rule.RefundOn = apptest.Succeeded
	a.Serve(wrap(a, rule, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusUnauthorized)
	})))
	a.Gets(401, "GET /")
	a.Gets(429, "GET /")
}

// gin's Stream panics on a writer that is not an http.CloseNotifier.
func TestGinStreamsBehindARuleThatWatchesTheStatus(t *testing.T) {
	a, engine, rule := apptest.New(t, redistest.Mini(t)), gin.New(), apptest.PerMinute("api", 1)
	rule.RefundOn = apptest.Succeeded
	engine.GET("/", func(c *gin.Context) {
		c.Stream(func(w io.Writer) (more bool) {
			_, _ = io.WriteString(w, "streamed")
			return false
		})
	})
	a.Serve(wrap(a, rule, engine))
	assert.Equal(t, "body", a.Gets(200, "GET /").Body, "streamed")
	assert.Equal(t, "left after the refund", a.Left(rule), 1)
}
