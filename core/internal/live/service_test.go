package live

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/internal/testkit/assert"
)

// fakeRedis answers the commands of a poll without a network, so that a test's clock can run.
type fakeRedis struct {
	redis.UniversalClient
	entries  []string
	gate     chan struct{}
	down     atomic.Bool
	commands atomic.Int64
}

func (f *fakeRedis) LRange(context.Context, string, int64, int64) *redis.StringSliceCmd {
	if f.commands.Add(1); f.down.Load() {
		return redis.NewStringSliceResult(nil, errors.New("connection refused"))
	}
	return redis.NewStringSliceResult([]string{"token place"}, nil)
}

func (f *fakeRedis) Eval(context.Context, string, []string, ...any) *redis.Cmd {
	if f.commands.Add(1); f.gate != nil {
		<-f.gate
	}
	reply := []any{"0"}
	for _, text := range f.entries {
		reply = append(reply, text)
	}
	return redis.NewCmdResult(reply, nil)
}

const testMaxWait = time.Second

func startOn(t *testing.T, f *fakeRedis) *Service {
	service := Start(f, Config{Prefix: "weir", MaxWait: testMaxWait, Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(service.Close)
	return service
}

func denies(s *Service) bool {
	items := []counter.Item{{Name: "api", Key: "alice"}}
	s.Apply(context.Background(), counter.OpPeek, items)
	return items[0].DeniedFor > 0
}

var blockAll = []string{"deny everyone *", `{"version":1,"deny":true,"reason":"why"}`}

func TestAnIdleLimiterSendsAtMostTwoCommandsASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeRedis{entries: blockAll}
		startOn(t, f)
		synctest.Wait()
		for range 130 {
			f.commands.Store(0)
			time.Sleep(time.Second)
			synctest.Wait()
			sent := f.commands.Load()
			assert.Equal(t, "one or two commands", sent == 1 || sent == 2, true)
		}
	})
}

func TestADecisionSendsNoCommandForOverrides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeRedis{entries: blockAll}
		s := startOn(t, f)
		synctest.Wait()
		f.commands.Store(0)
		assert.Equal(t, "denied", denies(s), true)
		assert.Equal(t, "commands", f.commands.Load(), 0)
		assert.Equal(t, "reason held", s.mirror.everyone[0].Reason, "")
	})
}

func TestFirstDecisionsWaitUpToMaxWaitAndPingUntilLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fakeRedis{entries: blockAll, gate: make(chan struct{})}
		s, began := startOn(t, f), time.Now()
		assert.Equal(t, "denied before the load", denies(s), false)
		assert.Equal(t, "waited", time.Since(began), testMaxWait)
		time.AfterFunc(testMaxWait/2, func() { close(f.gate) })
		assert.Equal(t, "denied once loaded", denies(s), true)
	})
	synctest.Test(t, func(t *testing.T) {
		// Ping has the service to itself, since a wait for a mutex would stop the test's clock.
		f := &fakeRedis{entries: blockAll, gate: make(chan struct{})}
		s := &Service{mirror: NewMirror(f, "weir", time.Minute, nil)}
		time.AfterFunc(30*time.Second, func() { close(f.gate) })
		assert.OK(t, s.Ping(t.Context()))
		assert.Equal(t, "loaded", len(s.mirror.everyone), 1)
	})
}

func TestOverridesHoldAndExpireInAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const oneHourIn = "946688400000000" // The test's clock starts with the year 2000.
		f := &fakeRedis{entries: []string{"deny everyone *", `{"version":1,"deny":true,"until":` + oneHourIn + `}`}}
		s := startOn(t, f)
		synctest.Wait()
		f.down.Store(true)
		time.Sleep(time.Hour - time.Microsecond)
		assert.Equal(t, "denied just before its end", denies(s), true)
		time.Sleep(time.Microsecond)
		assert.Equal(t, "denied at its end", denies(s), false)
		time.Sleep(2 * purgePause)
		assert.Equal(t, "held in memory", len(s.mirror.Select(func(*Override) bool { return true })), 0)
	})
}
