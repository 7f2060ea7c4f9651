package pacing_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
)

// answering is a transport that answers without a network.
type answering struct{}

func (answering) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func oneASecond(t *testing.T) *http.Client {
	t.Helper()
	limiter, err := core.NewLocal(core.Options{})
	assert.OK(t, err)
	t.Cleanup(func() { _ = limiter.Close() })
	return &http.Client{Transport: pacedTransport{limiter, core.TokenBucket{Rate: 1, Per: time.Second, Burst: 1}, answering{}}}
}

func timeGet(t *testing.T, client *http.Client, url string) time.Duration {
	t.Helper()
	start := time.Now()
	response, err := client.Get(url)
	assert.OK(t, err)
	assert.OK(t, response.Body.Close())
	return time.Since(start)
}

func TestEachHostHasItsOwnPace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := oneASecond(t)
		assert.Equal(t, "the first call", timeGet(t, client, "http://127.0.0.1/a"), 0)
		assert.Equal(t, "another host", timeGet(t, client, "http://127.0.0.2/a"), 0)
		assert.Equal(t, "the first host again", timeGet(t, client, "http://127.0.0.1/b"), time.Second)
	})
}

func TestACallThatCannotWaitFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, start := oneASecond(t), time.Now()
		client.Timeout = time.Second / 2
		timeGet(t, client, "http://127.0.0.1/")
		body, writer := io.Pipe()
		_, err := client.Post("http://127.0.0.1/", "text/plain", body)
		assert.Error(t, err, context.DeadlineExceeded)
		assert.Equal(t, "the wait", time.Since(start), 0)
		_, err = writer.Write([]byte("unsent"))
		assert.Error(t, err, io.ErrClosedPipe)
	})
}
