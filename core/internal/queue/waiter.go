package queue

import (
	"container/list"
	"context"
	"errors"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// ErrTimeUp means that a waiter's deadline came before its turn.
var ErrTimeUp = errors.New("the wait is over")

// Waiter is one call that may have to wait. Only that call uses it, and ends with Leave.
type Waiter struct {
	lines  *Lines
	ticket int64
	capped bool
	// freed is what Lines.freed said of each item's counter before the last try.
	freed []uint32

	// The lock of lines guards the rest.
	line    *line
	place   *list.Element
	cost    int64
	chained bool
	wake    chan struct{}
}

// Arrive returns a waiter that is in no line yet. A capped one is turned away from a line that is full.
func (ls *Lines) Arrive(capped bool) *Waiter {
	ls.present.Add(1)
	return &Waiter{lines: ls, ticket: ls.tickets.Add(1), capped: capped}
}

// WillAsk comes before each try.
func (w *Waiter) WillAsk(items []counter.Item) {
	w.freed = w.freed[:0]
	for i := range items {
		w.freed = append(w.freed, w.lines.freedOf(items[i].ID).Load())
	}
}

// Behind reports whether an earlier call waits for an item's counter, and then returns the item's denial.
func (w *Waiter) Behind(it *counter.Item) (counter.Outcome, bool) {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	ln := w.lines.byID[it.ID]
	if ln == nil || ln.first().ticket >= w.ticket {
		return counter.Outcome{}, false
	}
	_, ahead := ln.placeOf(w.ticket)
	return ln.last.denial(ln.first().cost, ahead, it.Cost, it.Link), true
}

// Join lines up at the counter of items[at], for a denial of items[denied], which differ only in a chain. The
// outcome's wait then includes those ahead. Join reports false if the line is full, and leaves the waiter in none.
func (w *Waiter) Join(items []counter.Item, at, denied int, o *counter.Outcome) bool {
	ls, id := w.lines, items[at].ID
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ln := ls.byID[id]
	if ln != nil && ln.asker == w && o.Source != counter.Line {
		ln.asker = nil
		ln.hear(&items[denied], o)
		ln.wakeFirst()
		return true
	}
	w.leave()
	ln = ls.byID[id]
	if ln == nil {
		ln = &line{id: id, stale: o.Source == counter.Line || ls.freedOf(id).Load() != w.freed[at]}
		ln.hear(&items[denied], o)
	}
	after, ahead := ln.placeOf(w.ticket)
	w.cost, w.chained = items[denied].Cost, items[at].Link
	if after != nil {
		o.Wait = max(o.Wait, ln.last.denial(ln.first().cost, ahead, w.cost, w.chained).Wait)
	}
	if w.capped && (ln.capped == MaxOnCounter || ls.capped == MaxInAll) {
		return false
	}
	w.enter(ln, after)
	return true
}

func (w *Waiter) enter(ln *line, after *list.Element) {
	ls := w.lines
	if ls.byID == nil {
		ls.byID = make(map[counter.ID]*line)
	}
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
	}
	if after == nil {
		w.place = ln.waiters.PushFront(w)
	} else {
		w.place = ln.waiters.InsertAfter(w, after)
	}
	ls.byID[ln.id], w.line, ln.units = ln, ln, ln.units+w.cost
	if w.capped {
		ln.capped, ls.capped = ln.capped+1, ls.capped+1
	}
}

// Turn returns nil when the waiter is first in its line, and has reason to ask. A zero deadline is none.
func (w *Waiter) Turn(ctx context.Context, deadline time.Time, closing <-chan struct{}) error {
	for {
		pause, first := w.takeTurn()
		left := time.Until(deadline)
		var due <-chan time.Time
		switch {
		case first && pause <= 0:
			return nil
		case !deadline.IsZero() && left <= 0:
			return ErrTimeUp
		case first && (deadline.IsZero() || pause < left):
			due = time.After(pause)
		case !deadline.IsZero():
			due = time.After(left)
		}
		select {
		case <-due:
		case <-w.wake:
		case <-ctx.Done():
			return ctx.Err()
		case <-closing:
			return counter.ErrClosed
		}
	}
}

// takeTurn reports whether the waiter is the next to ask, and how soon. If that is now, the turn is its own.
func (w *Waiter) takeTurn() (pause time.Duration, first bool) {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	ln := w.line
	if ln.asker != nil || ln.first() != w {
		return 0, false
	}
	if !ln.stale {
		pause = ln.last.pause(w.cost)
	}
	if pause <= 0 {
		ln.asker, ln.stale = w, false
	}
	return pause, true
}

// Denial returns the verdict on a waiter that is giving up its place.
func (w *Waiter) Denial() counter.Outcome {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	_, ahead := w.line.placeOf(w.ticket)
	return w.line.last.denial(w.line.first().cost, ahead, w.cost, w.chained)
}

// Passed tells the waiter's line how its counter stands after its call, which saves the next a denial.
func (w *Waiter) Passed(items []counter.Item, outcomes []counter.Outcome) {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	for i := 0; i < len(items) && w.line != nil && !w.chained; i++ {
		if items[i].ID == w.line.id && outcomes[i].Source != counter.Unchecked {
			w.line.asker = nil
			w.line.hear(&items[i], &outcomes[i])
		}
	}
	w.leave()
}

// Leave ends the wait.
func (w *Waiter) Leave() {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	w.leave()
	w.lines.present.Add(-1)
}

func (w *Waiter) leave() {
	ls, ln := w.lines, w.line
	if ln == nil {
		return
	}
	ln.waiters.Remove(w.place)
	w.line, ln.units = nil, ln.units-w.cost
	if w.capped {
		ln.capped, ls.capped = ln.capped-1, ls.capped-1
	}
	if ln.asker == w { // It has learnt nothing for the line.
		ln.asker, ln.stale = nil, true
	}
	if ln.waiters.Len() == 0 {
		delete(ls.byID, ln.id)
	} else {
		ln.wakeFirst()
	}
}
