package core_test

import (
	"context"
	"encoding"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/internal/testkit/redistest"
)

// mishap is what goes wrong between a limiter and Redis.
type mishap int

const (
	noMishap mishap = iota
	scriptsFlushed
	repliesSlow // but within a Timeout of 100 ms
	refused
	repliesLost
	repliesLate // by half a Timeout of 100 ms
	frozen      // Redis runs what it was sent 400 ms later.
	dialHangs   // until just after the call's context ends
	writeBackRepliesLost
)

// link is a go-redis hook that brings a mishap about.
type link struct {
	mu     sync.Mutex
	mishap mishap
	op     string
}

// set returns the mishap that it replaces.
func (l *link) set(m mishap) mishap { return l.setFor("", m) }

// setFor spares the round trips in which the script is not given an op.
func (l *link) setFor(op string, m mishap) (was mishap) {
	l.mu.Lock()
	defer l.mu.Unlock()
	was, l.mishap, l.op = l.mishap, m, op
	return was
}

func (l *link) mishapOf(cmds []redis.Cmder) mishap {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !strings.HasPrefix(cmds[0].Name(), "eval") || l.op != "" && !runs(cmds[0], l.op):
		return noMishap
	case l.mishap != writeBackRepliesLost:
		return l.mishap
	case slices.ContainsFunc(cmds, hasOrdinaryCall):
		return noMishap
	default:
		return repliesLost
	}
}

// hasOrdinaryCall reports whether a script has a counter that comes without the id of a write-back.
func hasOrdinaryCall(cmd redis.Cmder) bool {
	tags := map[string]int{}
	for _, key := range cmd.Args()[3:][:cmd.Args()[2].(int)] {
		kind, rest, _ := strings.Cut(key.(string), "{")
		tag, _, _ := strings.Cut(rest, "}")
		if kind == "weir:1d" {
			tags[tag]--
		} else {
			tags[tag]++
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(tags)), func(counters int) bool { return counters != 0 })
}

func (*link) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*link) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (l *link) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) (err error) {
		switch l.mishapOf(cmds) {
		case repliesSlow:
			defer time.Sleep(40 * ms)
			return next(ctx, cmds)
		case repliesLate:
			defer time.Sleep(150 * ms)
			return next(ctx, cmds)
		case frozen:
			markWritten(cmds[0])
			time.Sleep(400 * ms)
			return next(context.WithoutCancel(ctx), cmds)
		case dialHangs:
			<-ctx.Done()
			time.Sleep(5 * ms)
			err = ctx.Err()
		case refused:
			err = &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		case repliesLost:
			_, err = next(ctx, cmds), io.ErrUnexpectedEOF
		default:
			return next(ctx, cmds)
		}
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
		return err
	}
}

// markWritten marshals a command's script, as go-redis does when it writes.
func markWritten(cmd redis.Cmder) {
	if script, guarded := cmd.Args()[1].(encoding.BinaryMarshaler); guarded {
		_, _ = script.MarshalBinary()
	}
}

// runs reports whether a command gives the script an op.
func runs(cmd redis.Cmder, op string) bool {
	plan := redistest.Plan(cmd)
	return plan != nil && strings.HasPrefix(strings.TrimLeft((*plan).(string), "0123456789 "), op+" ")
}
