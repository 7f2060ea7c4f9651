package redistest

import (
	"context"
	"net"
	"sync/atomic"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// Cut fails a client's pipelines, as if Redis refused connections, until mend is called.
func Cut(client redis.UniversalClient) (mend func()) {
	hook := &cut{Hook: func(redis.Cmder) {}}
	client.AddHook(hook)
	return func() { hook.mended.Store(true) }
}

type cut struct {
	Hook
	mended atomic.Bool
}

func (c *cut) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if c.mended.Load() {
			return next(ctx, cmds)
		}
		err := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
		return err
	}
}
