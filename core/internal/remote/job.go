package remote

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/remote/batch"
	"github.com/weir/weir/core/internal/remote/wire"
)

// job is one try at the part of an operation that the script runs atomically.
type job struct {
	wire.Call
	handling
	call call
	// turnedAway says that Redis did not run this try, and that no other will follow.
	turnedAway bool
	// retried is when this try began, unless it is the first.
	retried time.Time
}

// handling is how a job is sent. It carries over to the next try.
type handling struct {
	began time.Time // when the operation did
	until time.Time // when its caller stops waiting
	node  *node
	// patience is how long it may spend on opening a connection.
	patience time.Duration
	// alone says that it shares its run of the script with no other job.
	alone bool
	// costly says that it waits behind cheap jobs, whatever it weighs.
	costly bool
	// insists says that it is sent even while the breaker is open.
	insists bool
}

type (
	call   = batch.Call[*job]
	flight = batch.Flight[*job]
)

// newJob takes a job from a pool, since garbage is the largest cost of a decision in Go.
func (s *Store) newJob(op counter.Op, h handling) *job {
	j, pooled := s.jobs.Get().(*job)
	if !pooled {
		j = &job{}
	}
	j.Op, j.handling = op, h
	return j
}

// with adds a copy of an item, because a job can outlive its caller's wait.
func (j *job) with(it *counter.Item) *job {
	j.Items = append(j.Items, *it)
	return j
}

// recycle takes back a job that has succeeded.
func (s *Store) recycle(j *job) {
	if j.call.Clear() {
		clear(j.Items)
		j.Call, j.retried = wire.Call{Items: j.Items[:0], Outcomes: j.Outcomes[:0]}, time.Time{}
		s.jobs.Put(j)
	}
}

// again returns the job for the next try.
func (j *job) again() *job {
	return &job{Call: wire.Call{Op: j.Op, Items: slices.Clone(j.Items), At: j.At}, handling: j.handling, retried: time.Now()}
}

// client returns the digest that puts the job's first key in its slot.
func (j *job) client() counter.Digest { return j.Items[0].ID.Client }

// spansClients reports whether the job's keys may be in different slots.
func (j *job) spansClients() bool {
	return slices.ContainsFunc(j.Items[1:], func(it counter.Item) bool { return it.ID.Client != j.client() })
}

// location is as much of a key as decides which server has it.
type location struct {
	counter.ID
	day int64
}

// keyOf is equal only for items that have the same key. A history's depends on its day.
func keyOf(it *counter.Item) location {
	if it.Storage == counter.InPages {
		return location{it.ID, it.Stamp}
	}
	return location{ID: it.ID}
}

// place is equal for the items that may share a script.
func (s *Store) place(it *counter.Item) location {
	switch {
	case !s.router.Sharded():
		return location{}
	case s.tagsIgnored.Load():
		return keyOf(it)
	default:
		return location{ID: counter.ID{Client: it.ID.Client}}
	}
}

// mustSplit reports whether a job was made before it was known that its keys are apart.
func (s *Store) mustSplit(j *job) bool {
	for i := 1; i < len(j.Items); i++ {
		if s.place(&j.Items[i]) != s.place(&j.Items[0]) {
			return true
		}
	}
	return false
}

// split returns the indexes of the open items that can share each job.
func (s *Store) split(op counter.Op, items []counter.Item, outcomes []counter.Outcome) (groups [][]int) {
	for i := range items {
		if !outcomes[i].Open() {
			continue
		}
		n := -1
		if !standsAlone(op, &items[i]) {
			n = slices.IndexFunc(groups, func(group []int) bool {
				first := &items[group[0]]
				return len(group) < 2*counter.MaxItems && !standsAlone(op, first) && s.place(first) == s.place(&items[i])
			})
		}
		if n < 0 {
			n, groups = len(groups), append(groups, nil)
		}
		groups[n] = append(groups[n], i)
	}
	return groups
}

// standsAlone reports whether an item needs a job of its own. Write-backs have nothing to do
// with each other. A collection's refund may have to be sent again, and a companion would
// then be refunded twice.
func standsAlone(op counter.Op, it *counter.Item) bool {
	return it.Once != nil || op == counter.OpRefund && (it.Storage == counter.InLog || it.Storage == counter.InSlots)
}

// submit queues a job at the server that holds its keys. A ping names its own.
func (s *Store) submit(j *job) *job {
	c := &j.call
	c.Job, c.Weight, c.Costly, c.Patience, c.Until = j, j.Weight(), j.costly, j.patience, j.until
	if j.Op != counter.OpPing {
		j.node = s.nodeFor(j.client(), j.began)
	}
	if cause := j.node.breaker.Err(); cause != nil && !j.insists {
		c.Refuse(cause)
	} else {
		j.node.queue.Submit(c, cmp.Or(j.retried, j.began))
	}
	return j
}
