package redistest

import (
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

// Timed is a Redis whose clock moves only when the test moves it.
type Timed struct {
	Client *redis.Client

	mu  sync.Mutex
	now time.Time
	set func(now time.Time, moved time.Duration)
}

// Epoch is where the clock of a [Timed] starts: a Monday, at midnight in UTC.
var Epoch = time.Date(2031, time.March, 3, 0, 0, 0, 0, time.UTC)

// Mini returns a miniredis, on which keys expire as the clock moves.
func Mini(t *testing.T) *Timed {
	mini := miniredis.RunT(t)
	mini.SetTime(Epoch)
	return &Timed{
		Client: Closing(t, redis.NewClient(&redis.Options{Addr: mini.Addr(), ReadTimeout: time.Minute})),
		now:    Epoch,
		set: func(now time.Time, moved time.Duration) {
			mini.SetTime(now)
			mini.FastForward(moved)
		},
	}
}

// On gives the test the clock of a real server's client, on which no key then expires.
func On(client *redis.Client) *Timed {
	set := ControlClock(client)
	set(Epoch)
	return &Timed{Client: client, now: Epoch, set: func(now time.Time, _ time.Duration) { set(now) }}
}

// OnEach runs a subtest on miniredis and another on a real server.
func OnEach(t *testing.T, test func(*testing.T, *Timed)) {
	t.Run("miniredis", func(t *testing.T) { test(t, Mini(t)) })
	t.Run("redis", func(t *testing.T) {
		test(t, On(Start(t).Client()))
	})
}

// Clock returns a clock with no Redis behind it.
func Clock(*testing.T) *Timed {
	return &Timed{now: Epoch, set: func(time.Time, time.Duration) {}}
}

// Now returns the clock's time.
func (r *Timed) Now() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.now
}

// Advance moves the clock, backward if d is negative.
func (r *Timed) Advance(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now = r.now.Add(d)
	r.set(r.now, d)
}
