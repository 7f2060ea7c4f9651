package core_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/lua"
)

// gated is a limiter on synctest's clock, whose commands the test can hold up on
// their way to a real Redis. That clock stands still while Redis works.
type gated struct {
	*rig
	log     redistest.Log
	link    link
	scripts atomic.Int64 // sent or held up
	// unreachable holds commands up before they are written. Otherwise Redis is frozen.
	unreachable atomic.Bool
	mu          sync.Mutex
	opened      chan struct{} // nil while commands pass
}

func onGatedRedis(t *testing.T, opts core.Options, test func(*testing.T, *gated)) {
	server := redistest.Start(t)
	server.Do("ping") // so that its connection is not made inside the bubble
	onGated(t, server.Addr, opts, test)
}

// onEachGatedRedis is onGatedRedis, and the same on miniredis.
func onEachGatedRedis(t *testing.T, opts core.Options, test func(*testing.T, *gated)) {
	t.Run("miniredis", func(t *testing.T) { onGated(t, miniredis.RunT(t).Addr(), opts, test) })
	t.Run("redis", func(t *testing.T) { onGatedRedis(t, opts, test) })
}

func onGated(t *testing.T, addr string, opts core.Options, test func(*testing.T, *gated)) {
	synctest.Test(t, func(t *testing.T) {
		g := &gated{}
		store := redistest.On(redistest.Closing(t, redis.NewClient(&redis.Options{Addr: addr, ReadTimeout: -2, WriteTimeout: -2})))
		assert.OK(t, store.Client.Ping(context.Background()).Err())
		assert.OK(t, store.Client.ScriptLoad(context.Background(), lua.Script()).Err())
		store.Client.AddHook(redistest.Hook(func(cmd redis.Cmder) {
			if cmd.Name() != "evalsha" {
				return
			}
			if !runs(cmd, "announce") {
				g.scripts.Add(1)
			}
			g.mu.Lock()
			opened := g.opened
			if g.mu.Unlock(); opened != nil {
				if !g.unreachable.Load() {
					markWritten(cmd)
				}
				<-opened
			}
		}))
		store.Client.AddHook(&g.link)
		t.Cleanup(func() { time.Sleep(sec) }) // A probe may still be on a slow link.
		opts.Logger = g.log.Logger()
		g.rig = &rig{Limiter: newLimiter(t, store.Client, opts), Timed: store, t: t}
		defer g.open()
		test(t, g)
	})
}

// shut holds up commands, ignoring their contexts as a read does.
func (g *gated) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.opened == nil {
		g.opened = make(chan struct{})
	}
}

func (g *gated) open() {
	g.mu.Lock()
	if g.opened != nil {
		close(g.opened)
	}
	g.opened = nil
	g.mu.Unlock()
	synctest.Wait()
}

// step lets the commands that are held up pass, and holds up those that follow.
func (g *gated) step() {
	g.mu.Lock()
	close(g.opened)
	g.opened = make(chan struct{})
	g.mu.Unlock()
	synctest.Wait()
}

// answer is what a call started by launch returned.
type answer struct {
	core.Decision
	err error
}

// launch starts an Allow, and returns when it has got as far as it can.
func (g *gated) launch(ctx context.Context, checks ...core.Check) <-chan answer {
	answered := make(chan answer, 1)
	go func() {
		d, err := g.Allow(ctx, checks...)
		answered <- answer{d, err}
	}()
	synctest.Wait()
	return answered
}

// congest shuts the gate and fills every flight, so that later calls must queue.
func (g *gated) congest() {
	synctest.Wait() // A filler that shared a flight with an announcement would not be counted.
	g.shut()
	for sent := int64(-1); sent != g.scripts.Load(); {
		sent = g.scripts.Load()
		g.launch(context.Background(), named("filler", hourly))
	}
}
