package local

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const resetPoll = time.Millisecond

var errStillSent = errors.New("an earlier call on this counter has yet to be answered")

// awaitQuiet holds a Reset back until nothing else of its counters is on its way to Redis, and
// ends their credit. A charge that came after the Reset would outlive it, and a refund would
// free units that later calls have spent.
func (s *Store) awaitQuiet(ctx context.Context, items []counter.Item, outcomes []counter.Outcome) {
	deadline := s.elapsed() + s.Redis.Timeout
	for i := range items {
		for o := &outcomes[i]; o.Open(); time.Sleep(resetPoll) {
			buying, sent := s.quieten(items[i].ID)
			if !buying && !sent {
				break
			}
			o.Err = ctx.Err()
			// A fetch has a deadline of its own.
			if !buying && s.elapsed() >= deadline {
				o.Err = errStillSent
			}
		}
	}
}

// quieten ends a counter's credit, and reports whether more is being bought, and whether a reply is late.
func (s *Store) quieten(id counter.ID) (buying, sent bool) {
	s.table.visit(id, func(e *entry) {
		if e.credit != nil {
			// That is the longest that the write-back and the Reset can take.
			buying, e.credit.rests = e.credit.ordered > 0, s.elapsed()+2*s.Redis.MaxWait
			s.endCredit(e, s.now())
		}
		sent = e.account != nil && slices.ContainsFunc(e.account.charges, func(c *counter.Charge) bool { return c.Place == counter.Sent })
	})
	return buying, sent
}

// clear empties the entry of a counter that has been reset.
func (e *entry) clear() {
	e.share, e.expires = counter.State{}, 0
	if c := e.credit; c != nil {
		c.Units, c.ends, c.rests = 0, 0, 0
	}
}
