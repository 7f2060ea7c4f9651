package remote

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/remote/batch"
	"github.com/weir/weir/core/internal/remote/breaker"
	"github.com/weir/weir/core/internal/remote/route"
	"github.com/weir/weir/core/internal/remote/wire"
)

const (
	firstProbe   = 10 * time.Millisecond
	slowestProbe = 500 * time.Millisecond
	// A failover is looked for often while it is likely, and then seldom.
	lookOften, lookSeldom = 200 * time.Millisecond, time.Second
	failoverLikely        = 30 * time.Second
)

// node is one Redis server. It runs no goroutine while it is idle and healthy.
type node struct {
	store *Store
	route.Server
	client    redis.Cmdable
	pipelines sync.Pool
	queue     *batch.Queue[*job]
	breaker   *breaker.Breaker
	idleCheck *idleCheck   // nil without TLS
	used      atomic.Int64 // when a job last came, in Unix seconds
	// slowUntil is until when a late reply shows that the server is slow, and not gone.
	slowUntil atomic.Pointer[time.Time]

	mu       sync.Mutex
	probing  bool
	slot     counter.Digest // where the last failure was, and so where to probe
	suspects pingLimit
}

func newNode(s *Store, server route.Server) *node {
	n := &node{store: s, Server: server, client: s.rdb, breaker: breaker.New(s.Logger, server.Addr)}
	if server.Detour != nil {
		n.client = server.Detour
	}
	if server.TLS {
		n.idleCheck = newIdleCheck()
	}
	n.queue = batch.New(batch.Config[*job]{
		Timeout: s.Timeout, ErrTimeout: s.errTimeout, ErrOverloaded: errOverloaded, Go: s.goroutines.start,
		Send: n.send, Late: func(j *job) { n.fail(j, s.errTimeout) },
	})
	if s.alive.Err() != nil {
		n.queue.Close(counter.ErrClosed)
	}
	return n
}

// fail tells the breaker of a job that Redis did not serve, and starts probing.
func (n *node) fail(j *job, cause error) {
	s := n.store
	if s.alive.Err() != nil {
		return
	}
	if n.Detour != nil {
		s.router.EndDetour(n.Detour) // The node that the Cluster client names has the outage.
		return
	}
	n.mu.Lock()
	n.slot = j.client()
	n.mu.Unlock()
	n.breaker.Fail(breaker.Failure{Cause: cause, Began: j.began, Isolated: isIsolated(cause)})
	if open := n.breaker.Err(); open != nil {
		s.nodes.lastDown.Store(n)
		n.queue.Reject(open, func(j *job) bool { return !j.insists })
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.probing {
		n.probing = true
		s.goroutines.start(n.probe)
	}
}

// hearLate notes the result of a job that came after its caller had stopped waiting.
func (n *node) hearLate(err error) {
	if err == nil {
		n.slowUntil.Store(new(time.Now().Add(2 * slowestProbe)))
	}
}

// isIsolated reports whether Redis refused one call for its own sake, and serves others.
func isIsolated(err error) bool {
	refused, ok := errors.AsType[wire.CallError](err)
	return ok && !refused.RefusesWrites()
}

// suspect makes probes try the commands that a failed job needs, so that a short
// ACL is one outage. Trying every command would never end an outage under an ACL
// that is enough for the limits in use.
func (n *node) suspect(j *job) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i := range j.Items {
		n.suspects.Lists = n.suspects.Lists || j.Items[i].Storage == counter.InLog
		n.suspects.SortedSets = n.suspects.SortedSets || j.Items[i].Storage == counter.InSlots
	}
}

// probe pings the node until its outage is over. Only a write proves that, since a
// replica serves reads.
func (n *node) probe() {
	s := n.store
	ctx, stop := context.WithCancel(s.alive)
	defer stop()
	s.goroutines.start(func() { n.lookForFailover(ctx) })
	for pause := firstProbe; sleep(ctx, pause); pause = min(2*pause, slowestProbe) {
		n.mu.Lock()
		down, slot, suspects := n.breaker.Down(), n.slot, n.suspects
		if n.probing = down; !down {
			n.suspects = pingLimit{}
		}
		n.mu.Unlock()
		if !down {
			return
		}
		if _, err := s.await(ctx, s.ping(n, slot, suspects, pingPatience*s.Timeout)); err == nil {
			n.breaker.Recover()
			pause = firstProbe / 2
		} else if isIsolated(err) {
			n.breaker.Readmit()
		}
	}
}

// lookForFailover asks after a Cluster node's replicas until ctx ends.
func (n *node) lookForFailover(ctx context.Context) {
	s := n.store
	for began, pause := time.Now(), lookOften; s.router.SeesServers() && sleep(ctx, pause); {
		n.mu.Lock()
		it := pingItem("ping", n.slot, pingLimit{})
		n.mu.Unlock()
		s.router.LookForFailover(ctx, wire.Key(s.Prefix, &it))
		if time.Since(began) > failoverLikely {
			pause = lookSeldom
		}
	}
}
