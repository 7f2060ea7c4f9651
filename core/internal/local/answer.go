package local

import (
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// answer is what Redis last said of a counter. It is a denial if its Wait is not zero.
type answer struct {
	counter.Standing
	// The rest is the question. Its times are by the store's elapsed clock.
	limit           counter.Limit
	cost            int64
	asked, answered time.Duration
	// traffic carries over from one answer to the next. portion is chosen when a share starts from this one.
	traffic traffic
	portion portion
}

// deniesAt reports whether the answer is a denial whose wait is surely not over.
func (a *answer) deniesAt(now time.Duration) bool {
	return a.Wait > 0 && (now-a.asked).Microseconds() < a.Wait
}

// age is in microseconds.
func (a *answer) age(now time.Duration) int64 { return max(now-a.answered, 0).Microseconds() }

// repeat writes the answer to an outcome, with its waits counted from now.
func (a *answer) repeat(o *counter.Outcome, now time.Duration) {
	age := a.age(now)
	o.Standing, o.Denied = a.Standing, a.Wait > 0
	o.At, o.Reset, o.Refill, o.Wait = a.At+age, max(a.Reset-age, 0), max(a.Refill-age, 0), max(a.Wait-age, 0)
}

// isNewerThan reports whether the answer is later than one that has just come. Callers
// that wait at the same time wake in any order, so Redis's own order decides. But a lead
// longer than the other caller has waited means that Redis's clock stepped back.
func (a *answer) isNewerThan(o *counter.Outcome, waited time.Duration) bool {
	lead := a.At - o.At
	return lead == 0 && a.Turn > o.Turn || lead > 0 && lead <= waited.Microseconds()
}

// remember takes in an answer to an op that was asked for at a time. It also corrects the
// outcome for credit, which Redis cannot tell from units that are used.
func (s *Store) remember(e *entry, op counter.Op, it *counter.Item, o *counter.Outcome, asked time.Duration) {
	now := s.elapsed()
	if op == counter.OpAllow && it.Prefetch > 0 && s.Redis != nil {
		e.useCredit(now).shortenWait(o, now)
	}
	if op == counter.OpReset {
		e.clear()
		o = &counter.Outcome{Standing: counter.Standing{At: o.At, Turn: o.Turn}}
	}
	if e.last == nil {
		e.last = new(answer)
	}
	if !e.last.isNewerThan(o, now-asked) {
		if s.Redis != nil && it.WrittenBack {
			s.countAll(e, op, it, o)
		}
		last := e.last
		last.Standing, last.limit, last.cost, last.asked, last.answered = o.Standing, it.Limit, it.Cost, asked, now
		e.keep(it, o, s.DenyCache.Microseconds())
	}
	e.last.traffic.countOwn(op, o)
	e.stale = s.Redis != nil
	if e.credit != nil {
		e.credit.leaveOut(op, it, o)
	}
}

// repeatDenial is the deny cache. It answers an Allow if each of its open items was asked
// about lately, in the same words, and one that is no shadow was denied.
func (s *Store) repeatDenial(items []counter.Item, outcomes []counter.Outcome) {
	if s.DenyCache == 0 {
		return
	}
	defer s.table.unlock(s.table.lock(items))
	now, denied := s.elapsed(), false
	for i := range items {
		if it := &items[i]; outcomes[i].Open() && it.Storage != counter.InPages {
			last := s.repeatable(it, now)
			if last == nil {
				return
			}
			denied = denied || last.Wait > 0 && !it.Shadow
		}
	}
	for i := range items {
		if o := &outcomes[i]; denied && o.Open() {
			o.Source = counter.Cache
			if last := s.repeatable(&items[i], now); last != nil { // A history has none.
				last.repeat(o, now)
			}
		}
	}
}

// repeatable returns the answer that the deny cache may give for an item, or nil.
func (s *Store) repeatable(it *counter.Item, now time.Duration) *answer {
	e := s.table.shard(it.ID).find(it.ID)
	// A slot can be freed at any moment, and a lock that restarts must hear of each try.
	if e == nil || e.last == nil || it.Storage == counter.InSlots || it.Restarts {
		return nil
	}
	last := e.last
	fresh := now-last.asked < s.DenyCache && (last.Wait == 0 || last.deniesAt(now))
	if !fresh || last.limit != it.Limit || last.cost != it.Cost {
		return nil
	}
	return last
}
