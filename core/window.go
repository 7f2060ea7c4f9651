package core

import "github.com/weir/weir/core/internal/counter"

// window is the record of a FixedWindow or a Quota, and the twin of lua/windows.lua.
// A charge's stamp is the end of its window.
type window struct{ ends, used int64 }

func storedWindow(s *counter.State) window { return window{ends: s.Time, used: s.A} }

func (w window) save(s *counter.State) { s.Record = counter.Record{Time: w.ends, A: w.used} }

func (w window) read(now int64) counter.Reading {
	r := counter.Reading{Used: w.used, PeriodEnd: w.ends}
	if w.used > 0 {
		r.Reset = w.ends - now
	}
	return r
}

func (w window) charge(s *counter.State, cost int64) (stamp int64) {
	w.used = counter.Add(w.used, cost)
	w.save(s)
	return w.ends
}

// restore adds units to the current window, if the one that they were spent in has not ended.
func (w window) restore(s *counter.State, it *counter.Item, now int64) (units, stamp int64) {
	if it.Stamp <= now {
		return 0, 0
	}
	if w.used == 0 {
		w.ends = min(w.ends, it.Stamp) // A window from the first hit began in the outage.
	}
	return counter.Add(w.used, it.Cost) - w.used, w.charge(s, it.Cost)
}

// windowed is the arithmetic that does not depend on where a window ends.
type windowed struct{}

// Wait is asked only when units are used, so the stored window is the current one.
func (windowed) Wait(s *counter.State, _, now int64) int64 { return storedWindow(s).ends - now }

func (windowed) Refund(s *counter.State, it *counter.Item, now int64) (units int64) {
	if w := storedWindow(s); w.ends == it.Stamp && w.ends > now {
		units = min(it.Cost, w.used)
		window{w.ends, w.used - units}.save(s)
	}
	return units
}

func (windowed) Inherit(s *counter.State, last *counter.Standing, share func(int64) int64) {
	window{ends: last.Record.Time, used: share(last.Record.A)}.save(s)
}
