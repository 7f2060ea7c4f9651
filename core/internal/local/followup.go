package local

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// By rereadAfter the other processes have written back too.
	rereadAfter = 3 * time.Second
	// By repeatAfter a primary that was replaced, and took the write-back all the same, is gone.
	repeatAfter   = 30 * time.Second
	followUpPause = time.Second
)

// followUp is what remains to do for a write-back that Redis has confirmed: to read its
// counter again, and then to repeat it.
type followUp struct {
	op          counter.Op
	item        counter.Item
	began, sent time.Duration
	reread      bool
}

// followUps holds at most MaxKeys. Its goroutine runs while it holds any.
type followUps struct {
	sync.Mutex
	waiting []followUp
	count   int // with those in hand
}

func (s *Store) followUp(r *request) {
	f := &s.followUps
	f.Lock()
	defer f.Unlock()
	if r.item.Once == nil || f.count >= s.MaxKeys {
		return
	}
	f.waiting = append(f.waiting, followUp{op: r.op, item: r.item, began: r.began, sent: r.asked})
	if f.count++; f.count == 1 {
		s.Redis.Go(s.runFollowUps)
	}
}

func (s *Store) runFollowUps() {
	var inHand []followUp
	for f, more := &s.followUps, true; more && s.Redis.Sleep(followUpPause); {
		f.Lock()
		inHand, f.waiting = append(inHand, f.waiting...), nil
		f.Unlock()
		for batch := range slices.Chunk(inHand, writerBatch) {
			for _, op := range [...]counter.Op{counter.OpPeek, counter.OpRestore, counter.OpRefund} {
				s.sendFollowUps(op, batch)
			}
		}
		inHand = slices.DeleteFunc(inHand, func(u followUp) bool { return u.item.Cost <= 0 || !mayRepeat(u.item.Once, s.elapsed()-u.began) })
		f.Lock()
		f.count = len(inHand) + len(f.waiting)
		more = f.count > 0
		f.Unlock()
	}
}

// sendFollowUps sends those of a batch whose next step is op, and is due. One that is done has no cost left.
func (s *Store) sendFollowUps(op counter.Op, batch []followUp) {
	var due []*followUp
	var items []counter.Item
	for i := range batch {
		u, now := &batch[i], s.elapsed()
		it, age := u.item, now-u.sent
		switch {
		case op == counter.OpPeek && !u.reread && age >= rereadAfter:
			it.Cost, it.Stamp, it.Once = 0, 0, nil
		case op == u.op && age >= repeatAfter && mayRepeat(it.Once, now-u.began):
			if bucket, refills := it.Limit.(counter.Refiller); refills {
				if it.Cost -= bucket.Refilled(age.Microseconds()); it.Cost <= 0 {
					u.item.Cost = 0
					continue
				}
			}
		default:
			continue
		}
		due, items = append(due, u), append(items, it)
	}
	outcomes := make([]counter.Outcome, len(items))
	if op == counter.OpPeek {
		s.askRedis(context.Background(), op, items, outcomes)
	} else {
		s.Redis.Do(context.Background(), op, items, outcomes)
	}
	for i, u := range due {
		if answered := outcomes[i].Source == counter.Redis; op == counter.OpPeek {
			u.reread = answered
		} else if answered {
			u.item.Cost = 0
		}
	}
}
