package local

import (
	"cmp"
	"math"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// With no recent answer, the fleet admits at most a tenth of a limit that is paid for, and
	// a process at least a quarter of a rate, where refusing a new client is the greater harm.
	paidOnTrust, rateOnTrust = 10, 4
	// A stream may run past a small share, up to one part in partForAStream of what remained.
	partForAStream = 10
	// longestShareWait is for a denial that Redis might not have given.
	longestShareWait = 5 * counter.Second
	// parts is the precision of a measured part.
	parts = 1 << 30
)

// portion is how large this process's share of a counter is.
type portion struct {
	part counter.Ratio
	// measured says that the part comes from recent traffic.
	measured bool
	// blind says that Redis has never said what remains.
	blind bool
	// inherited is what the share had used when it started from Redis's answer, and
	// writtenBack what it has added to that answer since.
	inherited, writtenBack int64
}

// Processes returns how many share the limits.
func (s *Store) Processes() int64 {
	switch {
	case s.Redis == nil:
		return 1
	case s.Instances > 0:
		return s.Instances
	default:
		return s.Redis.Processes()
	}
}

// guessPortion is for a counter of which Redis has said nothing lately.
func (s *Store) guessPortion(it *counter.Item) portion {
	processes := s.Processes()
	if it.WrittenBack && !it.Paid && !it.Locks {
		processes = min(processes, rateOnTrust)
	}
	return portion{part: counter.Ratio{Times: 1, Over: processes}}
}

// choosePortion sizes a share that starts from an entry's last answer.
func (s *Store) choosePortion(e *entry, it *counter.Item) portion {
	silence := s.Redis.OutageBegan(it.ID.Client).Sub(s.epoch) - e.last.answered
	if !it.WrittenBack || silence > recent {
		return s.guessPortion(it)
	}
	part, unseen := 1.0, 0.0
	if it.Paid {
		unseen = e.last.unseen(silence)
	}
	// A log's growth is only an estimate, which must not cost a lone process anything.
	if processes := s.Processes(); processes > 1 || it.Storage == counter.InRecord {
		part = e.last.traffic.part(processes, it.Cost, unseen)
	}
	return portion{part: counter.Ratio{Times: int64(math.Ceil(part * parts)), Over: parts}, measured: true}
}

// of returns the share's part of some units that remain, or of a debt.
func (p *portion) of(units int64, it *counter.Item) int64 {
	if units <= 0 {
		return -p.part.Of(-units)
	}
	share := p.part.Of(units)
	switch {
	case p.measured:
		// Rounded to the nearest, since many processes that round up would admit far too much.
		twice, _ := counter.MulDiv(2*units, p.part.Times, p.part.Over)
		share = (twice + 1) / 2
	case p.blind && it.Endless:
		share = 0 // Its Max may have been spent years ago.
	case it.Paid:
		share = min(share, it.Max/p.part.Over/paidOnTrust)
	}
	return max(share, min(tries(it), units))
}

// tries is how many requests a share has room for. A lock has two, so that one typo starts none.
func tries(it *counter.Item) int64 {
	if it.Locks {
		return 2
	}
	return 1
}

// portionOf returns the size of an entry's share, and the used units of Redis's last
// answer that the share has not inherited. The entry may be nil.
func (s *Store) portionOf(e *entry, it *counter.Item, now int64) (p portion, elsewhere int64) {
	if e == nil || e.last == nil || e.last.portion.part.Over == 0 {
		p = s.guessPortion(it)
		p.blind = true
		return p, 0
	}
	p = e.last.portion
	if now >= e.last.At+e.last.Reset || !it.WrittenBack {
		p.inherited = 0
		return p, 0
	}
	return p, max(e.last.Used-p.inherited-p.writtenBack, 0)
}

// shareOf cuts an item's limit to this process's share. The entry may be nil.
func (s *Store) shareOf(op counter.Op, e *entry, it *counter.Item, now int64) *counter.Item {
	if s.Redis == nil {
		return it
	}
	p, elsewhere := s.portionOf(e, it, now)
	capacity := p.of(it.Max, it)
	if op.Judges() || op == counter.OpRefund && it.Locks {
		capacity = min(max(capacity, p.inherited+min(tries(it)*it.Cost, it.Max-elsewhere-p.inherited)), it.Max)
	}
	if capacity == it.Max && p.part.Times == p.part.Over {
		return it
	}
	share := *it
	share.SetLimit(it.Limit.Resize(capacity, p.part))
	if it.Memory > 0 && capacity < it.Max {
		share.Limit = share.Limit.(counter.Grower).Partial()
	}
	return &share
}

// soften takes the debt and the long waits out of a share's outcome, unless the whole counter
// has them too, as far as this process knows.
func (s *Store) soften(op counter.Op, e *entry, it *counter.Item, o *counter.Outcome, now int64) {
	p, elsewhere := s.portionOf(e, it, now)
	whole := elsewhere + o.Used
	if whole <= it.Max {
		spent, remained := o.Used-p.inherited, it.Max-elsewhere-p.inherited
		o.PastShare = op == counter.OpCharge && o.Used > o.Max && spent > remained/partForAStream
		o.Used = min(o.Used, o.Max)
	}
	if o.PastShare {
		o.Refill = min(o.Refill, longestShareWait)
	}
	// A share of a bucket refills more slowly than the whole.
	_, refills := it.Limit.(counter.Refiller)
	o.ByShare = o.Denied && (e == nil || e.last == nil || e.usedAfter(it, e.last.age(s.elapsed()))+it.Cost <= it.Max)
	// A link that Redis finds full will overflow.
	if o.Denied && (whole+it.Cost <= it.Max || o.Wait == 0 || o.ByShare && it.Link || refills && p.part.Times < p.part.Over) {
		o.Wait = min(cmp.Or(o.Wait, longestShareWait), longestShareWait)
		o.Refill, o.Reset = min(o.Refill, o.Wait), min(o.Reset, longestShareWait)
	}
}
