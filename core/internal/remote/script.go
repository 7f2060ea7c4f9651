package remote

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/lua"
)

var (
	source = lua.Script()
	digest = redis.NewScript(source).Hash()
)

// command is a script call that go-redis never sends twice: a call whose reply
// is lost may have been charged.
type command struct{ *redis.IntSliceCmd }

// NoRetry tells go-redis not to resend the command.
func (command) NoRetry() bool { return true }

// script is one run of the driver, for calls that share an op and a slot.
type script struct {
	calls []*call
	cmd   command
}

// limit is what the driver sets up once and shares between checks.
type limit struct {
	counter.Spec
	cost, stamp int64
	shadow      bool
}

// encoder writes the arguments that driver.lua describes. A worker reuses one.
type encoder struct {
	keys   map[string]byte
	limits []limit
	json   []byte
	plan   []byte
}

// encode returns the EVALSHA for calls. now is an estimate of Redis's clock.
func (e *encoder) encode(ctx context.Context, calls []*call, now int64) command {
	if e.keys == nil {
		e.keys = make(map[string]byte)
	}
	e.limits, e.json, e.plan = e.limits[:0], append(e.json[:0], '['), e.plan[:0]
	args := append(make([]any, 0, 6+len(calls)*len(calls[0].items)), "evalsha", digest, 0)
	for _, c := range calls {
		e.plan = append(e.plan, byte(len(c.items)))
		for i, key := range c.keys {
			// One call never repeats a key, so a lone one needs no index.
			index, known := e.keys[key]
			if !known {
				args = append(args, key)
				index = byte(len(args) - 3)
				if len(calls) > 1 {
					e.keys[key] = index
				}
			}
			e.plan = append(e.plan, e.limitIndex(&c.items[i], now), index)
		}
	}
	clear(e.keys)
	args[2] = len(args) - 3
	e.json[len(e.json)-1] = ']'
	args = append(args, string(calls[0].op), string(e.json), string(e.plan))
	return command{redis.NewIntSliceCmd(ctx, args...)}
}

func (e *encoder) limitIndex(it *counter.Item, now int64) byte {
	l := limit{Spec: it.Spec, cost: it.Cost, stamp: it.Stamp, shadow: it.Shadow}
	if i := slices.Index(e.limits, l); i >= 0 {
		return byte(i + 1)
	}
	e.limits = append(e.limits, l)
	x, y := it.Args[0], it.Args[1]
	if it.Kind.Window != nil {
		x, y = it.Kind.Window(it.Spec, now)
	}
	e.json = strconv.AppendBool(append(e.json, '[', '"', it.Kind.Code, '"', ','), it.Shadow)
	for _, number := range [...]int64{it.Cost, it.Max, it.Per, x, y, it.Stamp} {
		e.json = strconv.AppendInt(append(e.json, ','), number, 10)
	}
	e.json = append(e.json, ']', ',')
	return byte(len(e.limits))
}

// withSource turns the script's EVALSHA into an EVAL, which also caches it.
func (s *script) withSource(ctx context.Context) {
	args := slices.Clone(s.cmd.Args())
	args[0], args[1] = "eval", source
	s.cmd = command{redis.NewIntSliceCmd(ctx, args...)}
}

// decode sets the outcomes of the script's calls, and returns Redis's time.
func (s *script) decode() (now int64, err error) {
	reply, err := s.cmd.Result()
	if err != nil {
		return 0, err
	}
	want := 1
	for _, c := range s.calls {
		want += 3 * len(c.items)
	}
	if len(reply) != want {
		return 0, fmt.Errorf("the script returned %d numbers, not %d", len(reply), want)
	}
	now, reply = reply[0], reply[1:]
	for _, c := range s.calls {
		for i := range c.items {
			o := &c.items[i].Outcome
			o.Remaining, o.Reset, o.Wait = reply[0], reply[1], max(reply[2], 0)
			if reply[2] < 0 {
				o.Stamp = -reply[2]
			}
			reply = reply[3:]
		}
	}
	return now, nil
}
