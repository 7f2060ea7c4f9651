package redistest

import (
	"context"
	"encoding"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// ControlClock makes the client's script calls run at a time that the returned function
// sets. A real server's TIME cannot be set, so the script takes one before
// its op. Keys then live an hour longer, so no result depends on one having expired.
func ControlClock(client redis.UniversalClient) (set func(time.Time)) {
	var now atomic.Int64
	FollowClock(client, func() time.Time { return time.UnixMicro(now.Load()) })
	return func(t time.Time) { now.Store(t.UnixMicro()) }
}

// FollowClock is ControlClock for a clock that moves by itself, such as synctest's.
func FollowClock(client redis.UniversalClient, now func() time.Time) {
	client.AddHook(Hook(func(cmd redis.Cmder) {
		if plan := Plan(cmd); plan != nil && (*plan).(string)[0] > '9' {
			at := now()
			*plan = fmt.Sprintf("%d %d %s", at.Unix(), at.Nanosecond()/1000, *plan)
		}
	}))
}

// Plan returns the argument that begins with the op, if a command runs weir's script, or else nil.
func Plan(cmd redis.Cmder) *any {
	if args := cmd.Args(); strings.HasPrefix(cmd.Name(), "eval") {
		if _, isWeirs := args[1].(encoding.BinaryMarshaler); isWeirs {
			return &args[3+args[2].(int)]
		}
	}
	return nil
}

// Hook is a go-redis hook that sees each command before it is sent.
type Hook func(redis.Cmder)

// DialHook implements redis.Hook.
func (Hook) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessHook implements redis.Hook.
func (h Hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		h(cmd)
		return next(ctx, cmd)
	}
}

// ProcessPipelineHook implements redis.Hook.
func (h Hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			h(cmd)
		}
		return next(ctx, cmds)
	}
}
