package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/assert"
)

func TestParseKeys(t *testing.T) {
	accounts, err := parseKeys("alice=a, alice=b==, bob = c")
	assert.OK(t, err)
	assert.Equal(t, "accounts", fmt.Sprint(accounts), "map[a:alice b==:alice c:bob]")
	for _, list := range []string{"", "alice", "alice=", "=a", "alice=a,bob=a"} {
		_, err := parseKeys(list)
		assert.Error(t, err, nil, "GATEWAY_KEYS")
	}
}

// closing tells when the server has begun to shut down.
type closing struct {
	net.Listener
	closed chan struct{}
}

func (l closing) Close() error {
	close(l.closed)
	return l.Listener.Close()
}

func TestServeReturnsAfterItsHandlers(t *testing.T) {
	for name, c := range map[string]struct {
		grace  time.Duration
		cutOff bool
	}{
		"a call that ends in time": {time.Minute, false},
		"a call that is cut off":   {0, true},
	} {
		t.Run(name, func(t *testing.T) {
			tcp, err := net.Listen("tcp", "127.0.0.1:0")
			assert.OK(t, err)
			listener := closing{tcp, make(chan struct{})}
			var returned atomic.Bool
			clientDone := make(chan struct{})
			handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				defer returned.Store(true)
				_ = http.NewResponseController(w).Flush()
				<-listener.closed
				if c.cutOff {
					<-clientDone
				}
			})
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			waited := make(chan bool, 1)
			go func() {
				_ = serve(ctx, listener, handler, c.grace)
				waited <- returned.Load()
			}()
			response, err := http.Get("http://" + tcp.Addr().String())
			assert.OK(t, err)
			defer func() { _ = response.Body.Close() }()
			stop()
			_, err = io.ReadAll(response.Body)
			close(clientDone)
			assert.Equal(t, "the response was cut off", err != nil, c.cutOff)
			assert.Equal(t, "the handler returned before serve", <-waited, true)
		})
	}
}
