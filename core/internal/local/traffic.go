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
	// A shorter burst says nothing of a client's rate.
	shortestBurst = 5 * time.Second
)

// traffic is a counter's recent use: the requests and units of this process, and the units of all.
type traffic struct {
	requests, own, all float64
	// since and began are the Turn and the time of the answer from which it is measured. since is zero before the first.
	since, began int64
	// foundUsed says that the counter was in use before that.
	foundUsed bool
}

// part returns this process's part of the traffic, which is 1/processes if there was none.
// unseen is the units that are taken to have gone elsewhere since the last answer.
func (t *traffic) part(processes, cost int64, unseen float64) float64 {
	own := max(t.own, 0)
	if own > 0 && t.requests > 0 {
		cost = int64(own / t.requests)
	}
	assumed := assumedRequests * float64(max(cost, 1))
	all := max(t.all, own) + assumed*float64(processes)
	return max((own+assumed)/(all+unseen), min((own+assumed)/all, 1/float64(processes)))
}

// unseen returns what the client would have spent here in a silence after the last answer. A
// client that has used other processes may have moved on, and each that it left would keep a large share.
func (a *answer) unseen(silence time.Duration) float64 {
	t := &a.traffic
	if !t.foundUsed && t.all <= t.own {
		return 0
	}
	measured := time.Duration(a.At-t.began) * time.Microsecond
	return max(t.own, 0) * float64(max(silence, 0)) / float64(min(max(measured, shortestBurst), recent))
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
	if t.since == 0 || span > recent.Microseconds() || op == counter.OpReset || o.Used-o.Units < before/2 {
		*t = traffic{since: o.Turn, began: o.At, foundUsed: o.Used > o.Units}
		return
	}
	growth := float64(o.Used - before)
	if before == 0 && it.Per > 0 {
		// Others may have spent units that have come back unseen. That is taken to be as
		// much as the limit allows, or as if the requests were spread, whichever is less.
		allowed := float64(it.Max) * float64(span) / float64(cmp.Or(it.Window, it.Per))
		growth = max(growth, min(allowed, float64(o.Units*s.Processes())))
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
