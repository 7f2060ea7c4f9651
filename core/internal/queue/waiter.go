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
	line  *line
	place *list.Element
	cost  int64
	wake  chan struct{}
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

// Behind reports whether an earlier call waits for an item, which is a lone one or the first link of
// its chain. It then returns the denial, and the link that this is of.
func (w *Waiter) Behind(it *counter.Item) (o counter.Outcome, link int, behind bool) {
	w.lines.mu.Lock()
	defer w.lines.mu.Unlock()
	ln := w.lines.byKey[keyOf(it)]
	if ln == nil || ln.first().ticket >= w.ticket {
		return o, 0, false
	}
	o, link = ln.denial(w.ticket, it.Cost)
	return o, link, true
}

// Join lines up for the denial of an item, whose wait then includes those ahead. links is its chain, or else
// the item alone. Join reports false if the line is full, and leaves the waiter in none.
func (w *Waiter) Join(items []counter.Item, outcomes []counter.Outcome, links counter.Chain, denier int) bool {
	ls, at, o := w.lines, keyOf(&items[links[0]]), &outcomes[denier]
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ln := ls.byKey[at]; ln != nil && ln.asker == w && o.Source != counter.Line {
		ln.asker, ln.last = nil, answersOf(items, outcomes, links, denier)
		ln.wakeFirst()
		return true
	}
	w.leave()
	w.cost = items[denier].Cost
	ln := ls.byKey[at]
	if ln == nil {
		ln = &line{key: at, last: answersOf(items, outcomes, links, denier), stale: o.Source == counter.Line}
		for _, i := range links {
			ln.counters, ln.stale = append(ln.counters, items[i].ID), ln.stale || ls.freedOf(items[i].ID).Load() != w.freed[i]
		}
	}
	after, _ := ln.placeOf(w.ticket)
	if after != nil {
		behind, _ := ln.denial(w.ticket, w.cost)
		o.Wait = max(o.Wait, behind.Wait)
	}
	if w.capped && (ln.capped == maxOnCounter || ls.capped == maxInAll) {
		return false
	}
	w.enter(ln, after)
	return true
}

func (w *Waiter) enter(ln *line, after *list.Element) {
	ls := w.lines
	if ln.waiters.Len() == 0 {
		ls.add(ln)
	}
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
	}
	if after == nil {
		w.place = ln.waiters.PushFront(w)
	} else {
		w.place = ln.waiters.InsertAfter(w, after)
	}
	w.line, ln.units = ln, ln.units+w.cost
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
		pause = ln.last[0].pause(w.cost)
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
	o, _ := w.line.denial(w.ticket, w.cost)
	return o
}

// Passed tells the waiter's line how its counter stands after its call, which saves the next a denial.
func (w *Waiter) Passed(items []counter.Item, outcomes []counter.Outcome) {
	ls, ln := w.lines, w.line
	if ln == nil {
		return
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for i := range items {
		if it := &items[i]; keyOf(it) == ln.key && !it.Link && !it.Shadow && outcomes[i].Source != counter.Unchecked {
			ln.asker, ln.last = nil, answersOf(items, outcomes, counter.Chain{i}, i)
		}
	}
	w.leave()
	for i := range items {
		if it, o := &items[i], &outcomes[i]; it.Link && it.ID != ln.id && !o.Bypassed && o.Remaining() > 0 {
			ls.rouse(it.ID) // The pool has room for another line.
		}
	}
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
		ls.remove(ln)
	} else {
		ln.wakeFirst()
	}
}
