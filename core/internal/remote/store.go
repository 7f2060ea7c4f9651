// Package remote counts in Redis. It batches the calls that are waiting for a
// node, bounds every wait, and stops asking a node that keeps failing.
package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
)

// ErrClosed is the cause of a failure after Close.
var ErrClosed = errors.New("weir: limiter is closed")

// errAgain sends a call back to its caller, uncharged, to be routed again.
var errAgain = errors.New("the client's view of Redis is out of date")

// Store runs operations in Redis.
type Store struct {
	rdb        redis.UniversalClient
	prefix     string
	timeout    time.Duration
	errTimeout error
	log        *slog.Logger
	epoch      time.Time
	topology   topology
	calls      sync.Pool
	names      nameCache

	// alive ends at Close, and takes the workers and probers with it.
	alive      context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup
}

// New returns a store that has not yet spoken to Redis.
func New(rdb redis.UniversalClient, prefix string, timeout time.Duration, log *slog.Logger) *Store {
	s := &Store{
		rdb: rdb, prefix: prefix, timeout: timeout, log: log, epoch: time.Now(),
		errTimeout: fmt.Errorf("timeout: no answer within %v", timeout),
	}
	s.alive, s.stop = context.WithCancel(context.Background())
	s.topology.init(s)
	return s
}

func (s *Store) clock() time.Duration { return time.Since(s.epoch) }

// Report says how an operation ended for each item.
type Report struct {
	Failed  counter.Set // no outcome
	Unsent  counter.Set // failed, and certainly not run
	Charged counter.Set // by an Allow
	Err     error       // the first failure's cause
	// Deadline is when the operation's Timeout ends, for GiveBack.
	Deadline time.Duration
}

// Do runs op on the chosen items and sets their outcomes. It returns within the
// store's timeout, or when ctx ends. On a sharded client, only items that share
// a Key are atomic.
func (s *Store) Do(ctx context.Context, op counter.Op, items []counter.Item, chosen counter.Set) Report {
	if !s.topology.sharded {
		// Spare an outage the cost of building a call.
		if cause := s.topology.root.breaker.open.Load(); cause != nil {
			return Report{Failed: chosen, Unsent: chosen, Err: *cause}
		}
	}
	report := Report{Deadline: s.clock() + s.timeout}
	var room [4]*call
	calls := s.split(room[:0], op, items, chosen, report.Deadline)
	for _, c := range calls {
		s.submit(c)
	}
	for _, c := range calls {
		members := c.members
		sent, err := s.await(ctx, c)
		if err != nil {
			report.Failed |= members
			if !sent {
				report.Unsent |= members
			}
			if report.Err == nil {
				report.Err = err
			}
			continue
		}
		next := 0
		for i := range members.All() {
			items[i].Outcome, items[i].At = c.items[next].Outcome, c.items[next].At
			next++
		}
		if op == counter.Allow {
			report.Charged |= members.Charged(items)
		}
		s.recycle(c)
	}
	return report
}

// GiveBack refunds what an Allow charged. The refund has a timeout of its own,
// but the caller waits for it only until the Allow's.
func (s *Store) GiveBack(ctx context.Context, items []counter.Item, of Report) {
	ctx, cancel := context.WithDeadline(ctx, s.epoch.Add(of.Deadline))
	defer cancel()
	s.Do(ctx, counter.Refund, items, of.Charged)
	for i := range of.Charged.All() {
		items[i].Wait = 0 // it passed, whatever others have spent since
	}
}

// giveBackOrphans refunds a call that was answered after its caller had left. A
// reply that late has often opened the breaker, but shows that Redis is there.
func (s *Store) giveBackOrphans(late *call) {
	for _, c := range s.split(nil, counter.Refund, late.items, late.orphans(), s.clock()+s.timeout) {
		c.insists = true
		s.submit(c)
	}
}

func (s *Store) submit(c *call) { s.topology.route(c.keys[0]).submit(c) }

// split appends to calls those that the chosen items need.
func (s *Store) split(calls []*call, op counter.Op, items []counter.Item, chosen counter.Set, deadline time.Duration) []*call {
	for chosen != 0 {
		c := s.newCall(op, deadline)
		var key string
		for i := range chosen.All() {
			it := &items[i]
			if c.members != 0 && s.topology.sharded && it.Key != key {
				continue
			}
			name := s.names.recent(it.ID)
			if name == nil {
				if it.Key != key {
					c.tag = tagOf(it.Key)
				}
				name = s.names.add(it.ID, c.tag, redisKey(s.prefix, c.tag, it))
			}
			key, c.tag = it.Key, name.tag
			c.members |= 1 << i
			c.items = append(c.items, *it)
			c.keys = append(c.keys, name.key)
		}
		chosen &^= c.members
		calls = append(calls, c)
	}
	return calls
}

// await waits for a submitted call, and sends it again while Redis turns it
// away unrun. It reports whether the call may have run.
func (s *Store) await(ctx context.Context, c *call) (sent bool, err error) {
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, 20*time.Millisecond) {
		if done := ctx.Done(); done == nil {
			<-c.done
		} else {
			select {
			case <-c.done:
			case <-done:
				if c.claim(cancelled) {
					return true, ctx.Err()
				}
				<-c.done
			}
		}
		if c.err == nil || c.state.Load() != answered || !transient(c.err) {
			return c.sent, c.err
		}
		if s.clock()+pause >= c.deadline {
			// A slot on the move says nothing about the rest of its node.
			if !redis.IsTryAgainError(c.err) {
				c.node.fail(c.err, c.failure())
			}
			return false, c.err
		}
		if !sleep(ctx, pause) {
			return false, ctx.Err()
		}
		// Redis serves a script with one key while its slot moves.
		c.alone = c.alone || redis.IsTryAgainError(c.err)
		c.sent, c.stale, c.err = false, false, nil
		c.state.Store(waiting)
		s.submit(c)
	}
}

// transient reports whether err means that the call did not run, and soon might.
func transient(err error) bool {
	return errors.Is(err, errAgain) || redis.IsTryAgainError(err) ||
		redis.IsLoadingError(err) || redis.IsClusterDownError(err)
}

// sleep reports whether it slept for d without ctx ending.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *Store) newCall(op counter.Op, deadline time.Duration) *call {
	c, ok := s.calls.Get().(*call)
	if !ok {
		c = &call{done: make(chan struct{}, 1)}
	}
	c.op, c.deadline = op, deadline
	return c
}

// recycle takes back a call that a worker has answered.
func (s *Store) recycle(c *call) {
	clear(c.items)
	*c = call{items: c.items[:0], keys: c.keys[:0], done: c.done}
	s.calls.Put(c)
}

// Close fails the calls that are queued, and waits up to the timeout for those
// that are sent. A read from a hung server ends when the client gives it up.
func (s *Store) Close() {
	s.stop()
	for _, n := range s.topology.all() {
		n.close()
	}
	ended := make(chan struct{})
	go func() {
		s.goroutines.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(s.timeout):
	}
}
