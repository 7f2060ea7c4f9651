package control

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/internal/live"
)

// checkRing refuses a client that would miss some of the application's Ring, or look for a
// key on another shard. A Ring publishes its names with every rule, and they sort last.
func (c *Control) checkRing(ctx context.Context) error {
	latest, err := c.listings(ctx, -1)
	if err != nil || len(latest) == 0 || latest[0].Ring == nil {
		return err
	}
	switch ours, theirs := live.RingNames(c.rdb), latest[0].Ring; {
	case !live.IsRing(c.rdb):
		return fmt.Errorf("%w Redis client: this server is in the application's Ring, whose shards are named %q; use a Ring with those names",
			core.ErrInvalid, theirs)
	case ours != nil && !slices.Equal(ours, theirs):
		return fmt.Errorf("%w Ring: its shards are named %q, and the application's %q; a Ring places keys by those names, so use the same",
			core.ErrInvalid, ours, theirs)
	}
	return nil
}

// checkRingIsWhole refuses a Ring that has given up on a shard, whose keys would seem to be missing.
func (c *Control) checkRingIsWhole() error {
	servers, err := live.Servers(c.rdb)
	if shards := len(live.RingNames(c.rdb)); err == nil && len(servers) < shards {
		return fmt.Errorf("only %d of the Ring's %d shards are up", len(servers), shards)
	}
	return err
}
