package wire_test

import (
	"testing"
	"time"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/remote/wire"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/lua"
)

// hourly is a limit of 2 an hour, for the real script.
type hourly struct{ tally }

func (hourly) Terms(int64) counter.Terms { return counter.Terms{2, 3600 * counter.Second} }

// miniredis has no ACL, which is how a call is made to fail here.
func TestAWriteBackKeepsItsIDOnlyIfItWasCounted(t *testing.T) {
	client := redistest.Start(t).Client()
	assert.OK(t, client.Do(t.Context(), "acl", "setuser", "default", "-llen").Err())
	charge := func(kind counter.Kind, id uint64) *wire.Call {
		it := item(&kind, "client", 1)
		it.Limit = hourly{}
		if id > 0 {
			it.Once = &counter.Once{ID: id, Life: time.Minute}
		}
		return &wire.Call{Op: counter.OpCharge, Items: []counter.Item{it}}
	}
	counted, failing := counter.Kind{Type: "fixed_window", Code: 'f', Storage: counter.InRecord}, counter.Kind{Type: "sliding_log", Code: 'l', Storage: counter.InLog}
	run := &wire.Run{Calls: []*wire.Call{charge(counted, 1), charge(failing, 0), charge(failing, 2)}}
	assert.OK(t, client.Do(t.Context(), new(wire.Codec).AppendArgs([]any{"eval", lua.Script()}, run, "weir", now)...).Err())
	ids, err := client.Keys(t.Context(), "weir:1d*").Result()
	assert.OK(t, err)
	assert.Equal(t, "ids", len(ids), 1)
	assert.Contains(t, ids[0], "}1")
}
