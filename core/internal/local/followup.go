package local

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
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
	// Only the goroutine of the follow-ups uses these.
	reread, done bool
}

// repeat returns the item to send again, and whether there is anything to send.
func (u *followUp) repeat(now time.Duration) (counter.Item, bool) {
	it := u.item
	if bucket, refills := it.Limit.(counter.Refiller); refills {
		it.Cost -= bucket.Refilled((now - u.sent).Microseconds())
	}
	return it, it.Cost > 0 && mayRepeat(it.Once, now-u.began)
}

// followUps holds at most MaxKeys. Its goroutine runs while it holds any.
type followUps struct {
	sync.Mutex
	byCounter map[counter.ID][]*followUp
	count     atomic.Int64
}

func (s *Store) followUp(r *request) {
	f := &s.followUps
	f.Lock()
	defer f.Unlock()
	if r.item.Once == nil || f.count.Load() >= int64(s.MaxKeys) {
		return
	}
	if f.count.Add(1) == 1 {
		f.byCounter = make(map[counter.ID][]*followUp)
		s.Redis.Go(s.runFollowUps)
	}
	f.byCounter[r.item.ID] = append(f.byCounter[r.item.ID], &followUp{
		op: r.op, item: r.item, began: r.began, sent: r.asked, reread: r.item.Storage == counter.InPages,
	})
}

func (s *Store) runFollowUps() {
	for s.Redis.Sleep(followUpPause) {
		pending := s.followUps.pending()
		if len(pending) == 0 {
			return
		}
		for batch := range slices.Chunk(pending, writerBatch) {
			for _, op := range [...]counter.Op{counter.OpPeek, counter.OpRestore, counter.OpRefund} {
				s.sendFollowUps(op, batch)
			}
		}
	}
}

// pending forgets those that are done, and returns the rest.
func (f *followUps) pending() (all []*followUp) {
	f.Lock()
	defer f.Unlock()
	for id, own := range f.byCounter {
		own = slices.DeleteFunc(own, func(u *followUp) bool { return u.done })
		if len(own) == 0 {
			delete(f.byCounter, id)
		} else {
			f.byCounter[id], all = own, append(all, own...)
		}
	}
	f.count.Store(int64(len(all)))
	if len(all) == 0 {
		f.byCounter = nil
	}
	return all
}

// sendFollowUps sends those of a batch whose next step is op, and is due.
func (s *Store) sendFollowUps(op counter.Op, batch []*followUp) {
	var due []*followUp
	var items []counter.Item
	for _, u := range batch {
		now := s.elapsed()
		it, matters := u.repeat(now)
		switch age := now - u.sent; {
		case op == counter.OpPeek && !u.reread && age >= rereadAfter:
			it.Cost, it.Stamp, it.Once = 0, 0, nil
		case op != u.op || age < repeatAfter:
			continue
		case !matters:
			u.done = true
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
		} else {
			u.done = answered
		}
	}
}

// repeatFirst repeats the recent write-backs of the open items' counters now. On a new primary,
// one that came after a refund or a Reset would undo it.
func (s *Store) repeatFirst(ctx context.Context, items []counter.Item, outcomes []counter.Outcome) {
	f := &s.followUps
	if f.count.Load() == 0 {
		return
	}
	var repeats []counter.Item
	f.Lock()
	for i := range items {
		for _, u := range f.byCounter[items[i].ID] {
			if it, matters := u.repeat(s.elapsed()); matters && u.op == counter.OpRestore && outcomes[i].Open() {
				repeats = append(repeats, it)
			}
		}
	}
	f.Unlock()
	s.Redis.Do(ctx, counter.OpRestore, repeats, make([]counter.Outcome, len(repeats)))
}
