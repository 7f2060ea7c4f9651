package core_test

import (
	"context"
	"encoding"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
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

func (l *link) mishapOf(cmd redis.Cmder) mishap {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !strings.HasPrefix(cmd.Name(), "eval") || l.op != "" && !runs(cmd, l.op) {
		return noMishap
	}
	if l.mishap == writeBackRepliesLost {
		return map[bool]mishap{true: repliesLost}[isWriteBack(cmd)]
	}
	return l.mishap
}

// isWriteBack reports whether a command carries the id of one.
func isWriteBack(cmd redis.Cmder) bool {
	return slices.ContainsFunc(cmd.Args(), func(arg any) bool {
		key, _ := arg.(string)
		return strings.HasPrefix(key, "weir:1d")
	})
}

func (*link) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (*link) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (l *link) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) (err error) {
		switch l.mishapOf(cmds[0]) {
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
func runs(cmd redis.Cmder, op string) bool { return slices.Contains(cmd.Args(), any(op)) }
