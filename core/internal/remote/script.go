package remote

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/lua"
)

var (
	source = lua.Script()
	// digest is boxed once, as go-redis wants its arguments.
	digest any = redis.NewScript(source).Hash()
)

// command is a script call that go-redis never sends twice: a call whose reply
// is lost may have been charged.
type command struct{ *redis.IntSliceCmd }

// NoRetry tells go-redis not to resend the command.
func (command) NoRetry() bool { return true }

// script is one run of the driver, for calls that share an op and a slot.
type script struct {
	calls []*call
	rows  int
	cmd   command
}

// withSource turns the script's EVALSHA into an EVAL, which also caches it.
func (s *script) withSource(ctx context.Context) {
	args := slices.Clone(s.cmd.Args())
	args[0], args[1] = "eval", source
	s.cmd = command{redis.NewIntSliceCmd(ctx, args...)}
}

// decode sets the outcomes of the script's calls, and returns Redis's time.
// views is scratch memory.
func (s *script) decode(views *[maxBatch]counter.State) (now int64, err error) {
	reply, err := s.cmd.Result()
	if err != nil {
		return 0, err
	}
	if want := 1 + 3*s.rows; len(reply) != want {
		return 0, fmt.Errorf("the script returned %d numbers, not %d", len(reply), want)
	}
	now = reply[0]
	row := func(i int) []int64 { return reply[1+3*i:][:3] }
	for i := range s.rows {
		views[i].Time, views[i].A, views[i].B = now+row(i)[0], row(i)[1], row(i)[2]
	}
	for _, c := range s.calls {
		if c.op == counter.Ping {
			continue
		}
		charge := c.op == counter.Allow
		for i := range c.items {
			it := &c.items[i]
			if !it.Kind.Record {
				numbers := row(c.row + i)
				it.Remaining, it.Reset, it.Wait = numbers[0], numbers[1], max(numbers[2], 0)
				if numbers[2] < 0 {
					it.Stamp = -numbers[2]
				}
			} else if view := &views[c.row+i]; view.A < 0 {
				c.stale = true
			} else {
				// Hits that share a row take turns on its view, as they did in Redis.
				it.Judge(view, now, c.op, charge && len(c.items) == 1)
			}
			charge = charge && !c.stale && !it.Denies()
		}
		for i := 0; charge && len(c.items) > 1 && i < len(c.items); i++ {
			if it := &c.items[i]; it.Kind.Record {
				it.Judge(&views[c.row+i], now, c.op, true)
			}
		}
	}
	return now, nil
}
