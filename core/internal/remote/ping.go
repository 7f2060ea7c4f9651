package remote

import (
	"context"
	"fmt"
	"strconv"

	"github.com/weir/weir/core/internal/counter"
)

var pingItem = counter.Item{Name: "ping", Spec: counter.Spec{Kind: &counter.Kind{Code: 'p'}}}

// commands says what a ping runs besides the commands for records. It is the
// script's x and y.
type commands struct{ lists, sortedSets int64 }

var everyCommand = commands{lists: 1, sortedSets: 1}

// ping submits a write to n, whatever its breaker says, in the slot of t.
func (s *Store) ping(n *node, t tag, also commands) *call {
	c := s.newCall(counter.Ping, s.clock()+s.timeout)
	c.tag, c.alone, c.insists = t, true, true
	c.items, c.keys = append(c.items, pingItem), append(c.keys, redisKey(s.prefix, t, &pingItem))
	c.items[0].Args = [2]int64{also.lists, also.sortedSets}
	n.submit(c)
	return c
}

// Ping writes to every node that the client knows of.
func (s *Store) Ping(ctx context.Context) error {
	deadline := s.clock() + s.timeout
	if !s.topology.known() {
		if _, err := s.await(ctx, s.ping(s.topology.root, tagOf("0"), everyCommand)); err != nil {
			return err
		}
	}
	// The clients can route a key, but cannot name one for a node. This many
	// miss a node of a hundred about once in 30,000 layouts.
	samples := 1
	if s.topology.sharded {
		samples = 1500
	}
	ctx, cancel := context.WithDeadlineCause(ctx, s.epoch.Add(deadline), s.errTimeout)
	defer cancel()
	calls := map[*node]*call{}
	for i := range samples {
		t := tagOf(strconv.Itoa(i))
		if n := s.topology.route(redisKey(s.prefix, t, &pingItem)); calls[n] == nil {
			calls[n] = s.ping(n, t, everyCommand)
		}
	}
	for n, c := range calls {
		if _, err := s.await(ctx, c); err != nil {
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			return fmt.Errorf("%s: %w", n.addr, err)
		}
		n.recover()
	}
	return nil
}
