package local

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// The writer's pause grows with the accounts, so that looking them over takes little of a core.
	writerPause, pausePerAccount = 50 * time.Millisecond, 5 * time.Microsecond
	// It sends this many counters at a time, so that live calls never queue behind more.
	writerBatch = 500

	longestClose = 10 * time.Second
	// closePatience is how long Close goes on without an answer. After an outage, go-redis can
	// take a second to dial again.
	closePatience = 1500 * time.Millisecond
	closePoll     = 5 * time.Millisecond
)

// writer is the state of the goroutine that writes back the counters which nobody asks about.
type writer struct {
	running atomic.Bool
	wakeUp  chan struct{}
	// confirmed counts Redis's answers to charges that were Sent.
	confirmed atomic.Int64
	// While the store is closing, credit ends and every server is tried. Then the writer is
	// stopped, and once the store is closed, whatever would be owed is dropped.
	closing, stopped, closed atomic.Bool
}

func newWriter() writer { return writer{wakeUp: make(chan struct{}, 1)} }

func (w *writer) wake() {
	select {
	case w.wakeUp <- struct{}{}:
	default:
	}
}

func (s *Store) startWriter() {
	if !s.writer.running.Swap(true) {
		dropped := s.dropped.Load()
		s.Redis.Go(func() { s.runWriter(dropped) })
	}
}

// runWriter runs while any account is open. It warns once if more units are dropped than had been.
func (s *Store) runWriter(dropped int64) {
	for w, warned := &s.writer, false; !w.stopped.Load(); {
		select {
		case <-time.After(writerPause + time.Duration(s.accounts.Load())*pausePerAccount):
		case <-w.wakeUp:
		}
		if !warned && s.dropped.Load() > dropped && !w.stopped.Load() {
			warned = true
			s.Logger.Warn("weir: more counters are owed to Redis than MaxLocalKeys, so some units will not be written back", "most", s.MaxKeys)
		}
		for ids := range slices.Chunk(s.review(), writerBatch) {
			var batch writeBack
			for _, id := range ids {
				if s.mayWriteBack(id) {
					s.table.visit(id, func(e *entry) { s.collectOwed(&batch, e) })
				}
			}
			s.sendOwed(&batch)
		}
		if s.accounts.Load() == 0 {
			w.running.Store(false)
			// An account that opened just now may have found the writer still running.
			if s.accounts.Load() == 0 || w.running.Swap(true) {
				return
			}
		}
	}
}

// mayWriteBack reports whether the writer should try a counter now.
func (s *Store) mayWriteBack(id counter.ID) bool {
	return !s.writer.stopped.Load() && (s.writer.closing.Load() || s.Redis.Answers(id.Client))
}

// review ends the credit that has gone unused, closes the accounts that have lapsed, and
// returns the counters to write back.
func (s *Store) review() (owed []counter.ID) {
	now, elapsed, closing := s.now(), s.elapsed(), s.writer.closing.Load()
	for e := range s.table.withAccounts() {
		if e.credit != nil && (e.credit.ends <= elapsed || closing) {
			s.endCredit(e, now)
		}
		s.closeIfSettled(e, now)
		if e.account != nil && e.account.owing && s.mayWriteBack(e.id) {
			owed = append(owed, e.id)
		}
	}
	return owed
}

// Close writes back for as long as Redis answers, and then closes the way to Redis. It
// returns the units that it had to drop, and those whose reply it stopped waiting for.
func (s *Store) Close() (dropped, unconfirmed int64) {
	if s.Redis == nil {
		return 0, 0
	}
	dropped, unconfirmed = s.dropped.Load(), s.unconfirmed.Load()
	ctx, cancel := context.WithTimeout(context.Background(), longestClose)
	defer cancel()
	w := &s.writer
	w.closing.Store(true)
	patience := max(closePatience, s.Redis.Timeout)
	for heard, confirmed := time.Now(), w.confirmed.Load(); s.accounts.Load() > 0 && time.Since(heard) < patience && ctx.Err() == nil; {
		w.wake()
		time.Sleep(closePoll)
		if latest := w.confirmed.Load(); latest != confirmed {
			heard, confirmed = time.Now(), latest
		}
	}
	w.stopped.Store(true)
	w.wake()
	ctx, cancel = context.WithTimeout(ctx, s.Redis.Timeout)
	defer cancel()
	s.Redis.Close(ctx)
	w.closed.Store(true)
	s.review()
	return s.dropped.Load() - dropped, s.unconfirmed.Load() - unconfirmed
}
