package local

import (
	"cmp"
	"context"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/remote"
)

// attempt is one try at writing back what is owed on a counter.
type attempt struct {
	// done is closed when Redis has answered or is late, and err says why it failed.
	done chan struct{}
	err  error
	// blocks is the same, unless all that failed is refunds which wait for a slot to move. An
	// answer without those errs only toward limiting.
	blocks error
}

// writeBack is the owed charges of some counters on their way to Redis.
type writeBack struct {
	requests []request
	entries  []*entry
}

// collectOwed adds what an entry owes to a write-back. It returns the entry's attempt, which may
// be that of another write-back, or nil if nothing is owed. The shard is locked.
func (s *Store) collectOwed(w *writeBack, e *entry) *attempt {
	a, now, before := e.account, s.now(), len(w.requests)
	if a == nil {
		return nil
	}
	if a.attempt != nil {
		return a.attempt
	}
	a.prune(now)
	for _, c := range a.charges {
		r := request{charge: c, entry: e, asked: s.elapsed()}
		switch d, doubted := a.doubts[c]; {
		case c.Place == counter.Owed:
			r.original, r.began = *c, r.asked
			r.op, r.item = e.itemFor(c, now)
			r.item.Once = newOnce(c, &r.item)
		case doubted && d.again <= r.asked:
			r.original, r.began = d.original, d.began
			r.op, r.item = e.itemFor(&d.original, now)
			r.item.Once = d.item.Once
			if r.item.Cost == 0 || !mayRepeat(r.item.Once, r.asked-r.began) {
				delete(a.doubts, c)
				s.neverAnswered(&r, now)
				continue
			}
		default:
			continue
		}
		c.Place, c.Units = counter.Sent, min(c.Units, r.item.Cost)
		w.requests = append(w.requests, r)
	}
	if len(w.requests) > before {
		a.attempt, w.entries = &attempt{done: make(chan struct{})}, append(w.entries, e)
	}
	return a.attempt
}

// sendOwed makes a write-back's attempts. Charges go before refunds, since a count stops at zero.
func (s *Store) sendOwed(w *writeBack) {
	for _, op := range [...]counter.Op{counter.OpRestore, counter.OpRefund} {
		var requests []*request
		var items []counter.Item
		for i := range w.requests {
			if r := &w.requests[i]; r.op == op {
				requests, items = append(requests, r), append(items, r.item)
			}
		}
		outcomes := make([]counter.Outcome, len(items))
		s.Redis.Insist(context.Background(), op, items, outcomes)
		for i, r := range requests {
			r.entry.shard.Lock()
			attempt := r.entry.account.attempt
			attempt.err = cmp.Or(attempt.err, outcomes[i].Err)
			if op != counter.OpRefund || !remote.IsMoving(outcomes[i].Err) {
				attempt.blocks = cmp.Or(attempt.blocks, outcomes[i].Err)
			}
			s.resolve(r, &outcomes[i], s.now())
			r.entry.shard.Unlock()
		}
	}
	for _, e := range w.entries {
		e.shard.Lock()
		close(e.account.attempt.done)
		e.account.attempt = nil
		s.closeIfSettled(e, s.now())
		e.shard.Unlock()
	}
}

// writeBackFirst sends what is owed on the counters of the open items. Those for which that
// fails are not asked about, since the answer would leave the units out.
func (s *Store) writeBackFirst(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	if op == counter.OpReset || op == counter.OpRefund {
		s.repeatFirst(ctx, items, outcomes)
	}
	if s.owing.Load() == 0 {
		return
	}
	var failed error // After one failure the call does not wait again.
	for i := range items {
		if id, o := items[i].ID, &outcomes[i]; o.Open() {
			o.Err = cmp.Or(s.Redis.Down(id.Client), failed)
			if o.Err == nil {
				failed = s.writeBackOne(ctx, op, id)
				o.Err = failed
			}
		}
	}
}

// writeBackOne returns when nothing is owed on a counter, or an attempt has failed.
func (s *Store) writeBackOne(ctx context.Context, op counter.Op, id counter.ID) error {
	for {
		var w writeBack
		var attempt *attempt
		s.table.visit(id, func(e *entry) { attempt = s.collectOwed(&w, e) })
		if attempt == nil {
			return nil
		}
		if len(w.requests) > 0 {
			// It runs apart from the caller, who may leave, because the units are those of others.
			s.Redis.Go(func() { s.sendOwed(&w) })
		}
		select {
		case <-attempt.done:
		case <-ctx.Done():
			return ctx.Err()
		}
		if attempt.err != nil && op == counter.OpReset {
			return attempt.err
		} else if attempt.err != nil {
			return attempt.blocks
		}
	}
}
