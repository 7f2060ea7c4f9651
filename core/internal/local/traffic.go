package local

import (
	"cmp"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// recent is about how long a request weighs on a share, and how long an answer is trusted.
	recent = time.Minute
	// Each process is taken to have had this many requests more than it has, so that a few prove little.
	assumedRequests = 5
)

// traffic is a counter's recent use: the requests and units of this process, and the units of all.
type traffic struct {
	requests, own, all float64
	// since is the Turn of the answer from which it is measured, or zero before the first.
	since int64
}

// part returns this process's part of the traffic, which is 1/processes if there was none.
func (t *traffic) part(processes, cost int64) float64 {
	own := max(t.own, 0)
	if own > 0 && t.requests > 0 {
		cost = int64(own / t.requests)
	}
	assumed := assumedRequests * float64(max(cost, 1))
	return (own + assumed) / (max(t.all, own) + assumed*float64(processes))
}

// countOwn adds what an op of this process has moved.
func (t *traffic) countOwn(op counter.Op, o *counter.Outcome) {
	if t.since != 0 && o.Turn > t.since {
		t.own += float64(o.Units)
		if o.Units > 0 && op != counter.OpCharge {
			t.requests++
		}
	}
}

// countAll adds the count's growth from an entry's last answer to a newer one.
func (s *Store) countAll(e *entry, op counter.Op, it *counter.Item, o *counter.Outcome) {
	t, span := &e.last.traffic, max(o.At-e.last.At, 0)
	before := e.usedAfter(it, span)
	// A count that has halved by itself was reset, which says nothing of who uses it.
	if t.since == 0 || op == counter.OpReset || o.Used-o.Units < before/2 {
		*t = traffic{since: o.Turn}
		return
	}
	growth := float64(o.Used - before)
	if before == 0 && it.Per > 0 {
		// Others may have spent units that have come back unseen. That is taken to be as
		// much as the limit allows, or as if the requests were spread, whichever is less.
		allowed := float64(it.Max) * float64(span) / float64(cmp.Or(it.Window, it.Per))
		growth = max(growth, min(growth+allowed, float64(o.Units*s.Processes())))
	}
	fade := 1 / (1 + float64(span)/float64(recent.Microseconds()))
	t.requests, t.own, t.all = t.requests*fade, t.own*fade, t.all*fade+growth
}

// usedAfter returns how many of the units in an entry's last answer still count after a span.
func (e *entry) usedAfter(it *counter.Item, span int64) int64 {
	switch last := e.last; {
	case span >= last.Reset:
		return 0
	case it.Storage == counter.InRecord:
		e.shard.scratch.Record = last.Record
		return it.Limit.Read(&e.shard.scratch, last.At+span).Used
	case span < last.Refill:
		return last.Used
	default:
		// Only the oldest and the newest of a log's hits are known.
		return counter.Ratio{Times: last.Reset - span, Over: last.Reset - last.Refill}.Of(last.Used - 1)
	}
}
