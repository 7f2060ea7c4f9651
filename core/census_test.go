package core_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// keepBusy has each limiter decide once a second, on a limit that needs none of the census's commands.
func keepBusy(t *testing.T, limiters []*core.Limiter, seconds int) {
	for range seconds {
		for _, l := range limiters {
			allow(t, l, check(core.Blocklist{}))
		}
		time.Sleep(sec)
	}
}

func wantProcesses(t *testing.T, when string, limiters []*core.Limiter, count int) {
	t.Helper()
	for _, l := range limiters {
		assert.Equal(t, "processes "+when, l.Stats().Processes, int64(count))
	}
}

func TestProcessesCountThemselvesCheaply(t *testing.T) {
	for _, size := range []int{3, 200} {
		onSyncedRedis(t, func(t *testing.T, server *redistest.Server, connect func(core.Options, ...redis.Hook) *core.Limiter) {
			var sent, announced atomic.Int64
			counts, doomed := redistest.Hook(func(cmd redis.Cmder) {
				sent.Add(1)
				if runs(cmd, "announce") {
					announced.Add(1)
				}
			}), &link{}
			fleet := []*core.Limiter{connect(core.Options{}, doomed)}
			for len(fleet) < size {
				fleet = append(fleet, connect(core.Options{}, counts))
			}
			time.Sleep(time.Minute)
			assert.Equal(t, "commands before any call", sent.Load(), 0)
			keepBusy(t, fleet, 13)
			wantProcesses(t, "that are busy", fleet, size)

			doomed.set(refused)
			fleet = fleet[1:]
			server.Do("config", "resetstat")
			announced.Store(0)
			keepBusy(t, fleet, 30)
			wantProcesses(t, "30 s after one was killed", fleet, size-1)
			commands := 2 * int(announced.Load()) // EVALSHA, and the TIME that tests leave out
			for _, name := range []string{"zadd", "zrange", "zremrangebyscore", "expire", "del"} {
				commands += callsOf(t, server.Admin, name)
			}
			assert.AtMost(t, "commands in 30 s", commands, 30*100)

			assert.OK(t, fleet[0].Close())
			fleet[0] = connect(core.Options{}, counts)
			allow(t, fleet[0], check(core.Blocklist{}))
			synctest.Wait()
			wantProcesses(t, "the moment that one has replaced another", fleet[:1], size-1)

			time.Sleep(30 * sec)
			sent.Store(0)
			time.Sleep(time.Hour)
			assert.Equal(t, "commands while idle", sent.Load(), 0)
		})
	}
}

func TestWhoIsCounted(t *testing.T) {
	onSyncedRedis(t, func(t *testing.T, _ *redistest.Server, connect func(core.Options, ...redis.Hook) *core.Limiter) {
		plain, told, apart := connect(core.Options{}), connect(core.Options{Instances: 7}), connect(core.Options{Prefix: "apart"})
		connect(core.Options{Live: true})
		connect(core.Options{})
		keepBusy(t, []*core.Limiter{plain, told, apart}, 40)
		assert.Equal(t, "counts", fmt.Sprint(plain.Stats().Processes, told.Stats().Processes, apart.Stats().Processes), "3 7 1")
	})
}

func TestTheCensusDropsALapsedLeaseAndOutlivesAForeignValue(t *testing.T) {
	onEachGatedRedis(t, impatient, func(t *testing.T, g *gated) {
		both := []*core.Limiter{g.Limiter, newLimiter(t, g.Client, impatient)}
		keepBusy(t, both, 2)
		wantProcesses(t, "at first", both, 2)
		key := keysLike(t, g.Client, "weir:1n*")[0]
		assert.OK(t, g.Client.Set(t.Context(), key, "junk", 0).Err())
		keepBusy(t, both, 3)
		wantProcesses(t, "over a foreign value", both, 2)
		keepBusy(t, both[:1], 3)
		g.Advance(20 * sec)
		keepBusy(t, both[:1], 2)
		wantProcesses(t, "after the other fell idle", both[:1], 1)
		wantTTLs(t, g.Client)
	})
}

func TestARedisThatComesBackEmptyIsLoggedOnce(t *testing.T) {
	onEachGatedRedis(t, impatient, func(t *testing.T, g *gated) {
		for _, outage := range []struct {
			emptied bool
			lines   int
		}{{false, 0}, {true, 1}, {true, 1}} {
			keepBusy(t, []*core.Limiter{g.Limiter}, 2)
			g.link.set(refused)
			keepBusy(t, []*core.Limiter{g.Limiter}, 20)
			g.Advance(22 * sec)
			if outage.emptied {
				assert.OK(t, g.Client.FlushAll(t.Context()).Err())
			}
			g.link.set(noMishap)
			keepBusy(t, []*core.Limiter{g.Limiter}, 3)
			assert.Equal(t, "lines", len(g.log.Lines("lost its data")), outage.lines)
		}
	})
}
