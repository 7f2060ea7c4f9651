package gate

import (
	"bytes"
	"io"
	"net/http"
	"slices"

	"github.com/weir/weir/core"
)

// longestHeldBody bounds the memory of a full queue.
const longestHeldBody = 8 << 10

func hasQueue(c core.Check) bool { return c.Queue > 0 }

// mayWait reports whether any of the application's checks has a Queue.
func (a *application) mayWait() bool {
	return hasQueue(a.check) || slices.ContainsFunc(a.links, hasQueue)
}

// watchForLeaving reads a small body ahead of its handler. Over HTTP/1, net/http notices that a client has
// left only once its body has been read, so the request would keep its place and be served to nobody.
func watchForLeaving(r *http.Request) {
	if r.ProtoMajor != 1 || r.Body == nil || r.ContentLength <= 0 || r.ContentLength > longestHeldBody || r.Header.Get("Expect") != "" {
		return
	}
	body := make([]byte, r.ContentLength)
	n, _ := io.ReadFull(r.Body, body) // The handler meets any error again.
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body[:n]), r.Body), r.Body}
}
