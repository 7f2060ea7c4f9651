package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/live"
	"github.com/weir/weir/core/internal/remote/wire"
)

// ErrCannotList means that the server, or a proxy in front of it, does not list its keys. Clients
// can then only be read one at a time. It comes with [core.ErrUnavailable].
var ErrCannotList = errors.New("this server cannot list its keys")

var errResharded = errors.New("the Cluster moved slots while its keys were being listed, so clients may be missing; try again")

// cluster is the part of a Cluster client that says what its servers are.
type cluster interface {
	ForEachMaster(context.Context, func(context.Context, *redis.Client) error) error
}

// keySpace is the clients that are read through one Redis client.
type keySpace struct {
	rdb     redis.Cmdable
	clients map[counter.Digest]months
}

// months bounds those in which a client has a page. Its newest is not before labelled.
type months struct{ oldest, labelled, newest counter.Month }

// findClients returns the query's one client, or else all that have a page.
func (e *export) findClients(ctx context.Context) (spaces []keySpace, err error) {
	if err := e.checkRingIsWhole(); err != nil {
		return nil, err
	}
	if e.Client != (Client{}) {
		client, err := e.Client.digest()
		if err != nil {
			return nil, err
		}
		oldest := min(e.first, e.oldestPage())
		one := map[counter.Digest]months{client: {oldest, oldest, max(e.last, counter.MonthOf(e.now.AddDate(0, 0, 2)))}}
		servers, err := live.Servers(e.rdb) // Each shard of a Ring is asked, so that their names do not matter.
		for _, server := range servers {
			spaces = append(spaces, keySpace{server, one})
		}
		return spaces, err
	}
	layout, err := e.layout(ctx)
	if err != nil {
		return nil, err
	}
	servers, err := e.primaries(ctx)
	found := 0
	for i := 0; err == nil && i < len(servers); i++ {
		// A Ring's keys are read where they were found, so that its shards' names do not matter.
		if live.IsRing(e.rdb) {
			spaces = append(spaces, keySpace{servers[i], map[counter.Digest]months{}})
		} else if i == 0 {
			spaces = append(spaces, keySpace{e.rdb, map[counter.Digest]months{}})
		}
		clients := spaces[len(spaces)-1].clients
		err = scan(ctx, servers[i], wire.PagePattern(e.opts.Prefix, e.Name), func(keys []string) bool {
			found += addPages(clients, e.opts.Prefix, keys)
			e.Progress(found, 0)
			return true
		})
	}
	if err != nil {
		return nil, err
	}
	if after, err := e.layout(ctx); err != nil || !slices.Equal(after, layout) {
		return nil, cmp.Or(err, errResharded)
	}
	return spaces, nil
}

// addPages notes the month of each key, and returns how many clients are new.
func addPages(clients map[counter.Digest]months, prefix string, keys []string) (added int) {
	before := len(clients)
	for _, key := range keys {
		if client, month, ok := wire.ParsePageKey(prefix, key); ok {
			has := cmp.Or(clients[client], months{month, month, month})
			clients[client] = months{min(has.oldest, month), max(has.newest, month), max(has.newest, month)}
		}
	}
	return len(clients) - before
}

// primaries returns the servers that together have every key.
func (c *Control) primaries(ctx context.Context) ([]*redis.Client, error) {
	if nodes, is := c.rdb.(cluster); is {
		return step(ctx, func(ctx context.Context) (servers []*redis.Client, err error) {
			var mu sync.Mutex
			err = nodes.ForEachMaster(ctx, func(_ context.Context, server *redis.Client) error {
				mu.Lock()
				defer mu.Unlock()
				servers = append(servers, server)
				return nil
			})
			return servers, err
		})
	}
	if live.IsRing(c.rdb) {
		shards, err := live.Servers(c.rdb)
		servers := make([]*redis.Client, len(shards))
		for i, shard := range shards {
			servers[i] = shard.UniversalClient.(*redis.Client)
		}
		return servers, err
	}
	plain, is := c.rdb.(*redis.Client)
	if !is {
		return nil, fmt.Errorf("%w through a %T, which hides its servers", ErrCannotList, c.rdb)
	}
	// One node of a Cluster would list only its own keys, but it answers MOVED to one of these.
	probes := make([]string, 32)
	for i := range probes {
		probes[i] = wire.PageKey(c.opts.Prefix, "probe", counter.DigestOf(strconv.Itoa(i)), 0)
	}
	_, err := readEach(ctx, c.rdb, probes)
	return []*redis.Client{plain}, err
}

// layout says which server of a Cluster has which slots. For any other client it is empty.
func (c *Control) layout(ctx context.Context) (ranges []string, err error) {
	if _, is := c.rdb.(cluster); !is {
		return nil, nil
	}
	slots, err := step(ctx, func(ctx context.Context) ([]redis.ClusterSlot, error) { return c.rdb.ClusterSlots(ctx).Result() })
	for _, s := range slots {
		for _, primary := range s.Nodes[:min(len(s.Nodes), 1)] {
			ranges = append(ranges, fmt.Sprint(s.Start, s.End, primary.ID))
		}
	}
	slices.Sort(ranges)
	return ranges, err
}

// scan gives see a server's keys that match a pattern, a few at a time, until it returns false. A key may come twice.
func scan(ctx context.Context, client *redis.Client, pattern string, see func(keys []string) bool) error {
	// A cursor means nothing after a restart or a failover, which would end this one connection.
	server := client.Conn()
	defer func() { _ = server.Close() }()
	const keysAtOnce = 500 // That takes Redis about half a millisecond.
	for from, first := uint64(0), true; first || from != 0; first = false {
		reply, err := step(ctx, func(ctx context.Context) (*redis.ScanCmd, error) {
			reply := server.Scan(ctx, from, pattern, keysAtOnce)
			return reply, reply.Err()
		})
		// twemproxy hangs up on a command that it does not have.
		if _, refused := errors.AsType[redis.Error](err); first && (refused || errors.Is(err, io.EOF)) {
			return fmt.Errorf("%w: %w", ErrCannotList, err)
		} else if err != nil {
			return err
		}
		keys, next := reply.Val()
		if !see(keys) {
			break
		}
		from = next
	}
	return nil
}

// HoldsBills reports whether a [core.History] or a [core.Lifetime] quota is in use. It asks the
// published rules, and then looks through the keys for three seconds, if the server can list them.
func (c *Control) HoldsBills(ctx context.Context) (found bool) {
	rules, _ := c.Rules(ctx)
	if slices.ContainsFunc(rules, func(r Rule) bool { return r.History || r.limit.Shape().Endless }) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	servers, _ := c.primaries(ctx)
	for _, pattern := range []string{wire.PagePattern(c.opts.Prefix, "*"), wire.LifetimePattern(c.opts.Prefix)} {
		for i := 0; i < len(servers) && !found; i++ {
			_ = scan(ctx, servers[i], pattern, func(keys []string) bool {
				found = len(keys) > 0
				return !found
			})
		}
	}
	return found
}
