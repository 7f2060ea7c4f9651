package remote

import (
	"context"
	"errors"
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

// renew replaces a command that got NOSCRIPT, optionally by an EVAL, which also
// caches the script. The old one cannot be sent again: if its reply were lost it
// would still say NOSCRIPT, and so be run a second time.
func (s *script) renew(ctx context.Context, withSource bool) {
	args := slices.Clone(s.cmd.Args())
	if withSource {
		args[0], args[1] = "eval", source
	}
	s.cmd = command{redis.NewIntSliceCmd(ctx, args...)}
}

// row is the three numbers of a row's reply.
type row [3]int64

var errBadReply = errors.New("the script's reply is malformed")

// readRows expands the reply that driver.lua describes, and returns Redis's time.
func readRows(reply []int64, rows []row) (now int64, err error) {
	if len(reply) == 0 {
		return 0, errBadReply
	}
	now, reply = reply[0], reply[1:]
	for i := range rows {
		switch {
		case len(reply) >= 1 && reply[0] >= 0 && i > 0:
			rows[i], reply = row{rows[i-1][0], reply[0] >> 26, reply[0] & (1<<26 - 1)}, reply[1:]
		case len(reply) >= 4:
			rows[i], reply = row(reply[1:]), reply[4:]
		default:
			return 0, errBadReply
		}
	}
	return now, nil
}

// decoder turns replies into outcomes. A worker reuses one.
type decoder struct {
	rows [maxBatch]row
	view counter.State
}

// decode sets the outcomes of the script's calls, and returns Redis's time.
func (d *decoder) decode(s *script) (now int64, err error) {
	reply, err := s.cmd.Result()
	if err != nil {
		return 0, err
	}
	if now, err = readRows(reply, d.rows[:s.rows]); err != nil || s.calls[0].op == counter.Ping {
		return now, err
	}
	for _, c := range s.calls {
		charge := c.op == counter.Allow
		if len(c.items) > 1 || !charge {
			for i := range c.items {
				d.judge(c, i, now, false)
				charge = charge && !c.stale && !c.items[i].Denies()
			}
		}
		for i := 0; charge && i < len(c.items); i++ {
			d.judge(c, i, now, true)
		}
	}
	return now, nil
}

// judge sets the outcome of a call's ith item.
func (d *decoder) judge(c *call, i int, now int64, charge bool) {
	it, r := &c.items[i], &d.rows[c.row+i]
	switch {
	case !it.Kind.Record:
		it.Remaining, it.Reset, it.Wait = r[0], r[1], max(r[2], 0)
		if r[2] < 0 {
			it.Stamp = -r[2]
		}
	case r[1] < 0:
		c.stale, c.staleAt = true, now
	default:
		d.view.Time, d.view.A, d.view.B = now+r[0], r[1], r[2]
		it.Judge(&d.view, now, c.op, charge)
		r[1] = d.view.A // for the next of the hits that share the row
	}
	it.At = now
}
