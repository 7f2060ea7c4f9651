package redistest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// ControlClock makes the client's script calls run at a time that the returned function
// sets. A real server's TIME cannot be set, so the script takes one as its first
// argument. Keys then live an hour longer, so no result depends on one having expired.
func ControlClock(client redis.UniversalClient) (set func(time.Time)) {
	var now atomic.Int64
	FollowClock(client, func() time.Time { return time.UnixMicro(now.Load()) })
	return func(t time.Time) { now.Store(t.UnixMicro()) }
}

// FollowClock is ControlClock for a clock that moves by itself, such as synctest's.
func FollowClock(client redis.UniversalClient, now func() time.Time) {
	client.AddHook(Hook(func(cmd redis.Cmder) {
		if args := cmd.Args(); cmd.Name() == "evalsha" || cmd.Name() == "eval" {
			if first := 3 + args[2].(int); first < len(args) && args[first] == "" {
				args[first] = now().UnixMicro()
			}
		}
	}))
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
