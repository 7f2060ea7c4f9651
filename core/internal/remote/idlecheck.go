package remote

import (
	"context"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/remote/batch"
)

const (
	// No server closes a connection that has been idle for less than this.
	surelyOpen = 500 * time.Millisecond
	// maxDeadConnections stops a sweep when a server closes even new connections.
	maxDeadConnections = 256
)

// idleCheck keeps flights off TLS connections that the server has closed for being idle.
//
// go-redis does not notice that before it writes. The error afterwards looks like a
// lost reply, so the flight could not be sent again. The client's pool hands out
// its most recently used connection first. A flight that needs more connections at
// once than were used lately therefore sends a harmless command ahead, until one is
// answered: each failure removes a dead connection from the pool.
type idleCheck struct {
	// turn is held from the harmless command until the flight is written, so that
	// two flights cannot both count on one connection.
	turn chan struct{}

	mu      sync.Mutex
	out     int                         // flights that have been cleared and have not ended
	written int                         // those of them that hold a connection
	used    [batch.MaxFlights]time.Time // when the nth connection at once was last used
}

func newIdleCheck() *idleCheck { return &idleCheck{turn: make(chan struct{}, 1)} }

// clear returns when the flight will find a live connection. It returns the flight's
// MayWrite, and a function to call when the flight has ended.
func (s *idleCheck) clear(f *flight, pipe redis.Pipeliner, tag string) (mayWrite func() bool, done func()) {
	endTurn := func() {}
	if !s.join() {
		select {
		case s.turn <- struct{}{}:
			endTurn = sync.OnceFunc(func() { <-s.turn })
			sweep(f.Context(), pipe, tag)
		case <-f.Context().Done():
		}
	}
	holds := false // guarded by s.mu
	mayWrite = func() bool {
		s.mu.Lock()
		if !holds {
			holds, s.used[min(s.written, len(s.used)-1)] = true, time.Now()
			s.written++
		}
		s.mu.Unlock()
		endTurn()
		return f.MayWrite()
	}
	return mayWrite, func() {
		endTurn()
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.out--; holds {
			s.written--
		}
	}
}

// join counts a flight, and reports whether a connection is known to be open for it.
func (s *idleCheck) join() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out++
	return s.out <= len(s.used) && time.Since(s.used[s.out-1]) < surelyOpen
}

// sweep takes the flight's own path: a pipeline, to the server that holds the key.
func sweep(ctx context.Context, pipe redis.Pipeliner, key string) {
	for range maxDeadConnections {
		_ = pipe.Process(ctx, command{redis.NewStringCmd(ctx, "eval", "return ''", 1, key)})
		if _, err := pipe.Exec(ctx); !isClosedByPeer(err) {
			return
		}
	}
}

func isClosedByPeer(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}
