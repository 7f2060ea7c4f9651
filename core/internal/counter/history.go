package counter

import (
	"iter"
	"time"
)

// Day is the usual length of one.
const Day = 86_400 * Second

// MaxHistoryDays is the longest that a history keeps a day.
const MaxHistoryDays = 800

var historyKind = Kind{Type: "history", Code: 'h', Storage: InPages, Quiet: true, Metered: true, WrittenBack: true}

// History is the limit of an item that adds a check's bill to a day, and the twin of
// lua/pages.lua. It never denies. Being a counter, it is owed, written back and refunded
// like any other. An item's stamp is any time in the day that it is for, or zero for today.
type History struct {
	Limit // Its arithmetic is apply.
	// Days is how long a day is kept after its end.
	Days int64
	Zone *time.Location
	// Key is empty unless it may be stored in clear.
	Key  string
	Plan Plan
}

// HistoryItem returns the item of a check's history, under the limit that overrides have left the check.
func (it *Item) HistoryItem() Item {
	h := *it.History
	limit := h.Limit.(History)
	limit.Plan = planOf(it)
	// The check's own counter says what an outage does to the call, if it has one.
	h.Limit, h.Shadow, h.OnOutage = limit, it.Shadow, FailLocal
	if it.Storage == NotStored {
		h.OnOutage = it.OnOutage
	}
	return h
}

// Shape implements [Limit].
func (History) Shape() Shape { return Shape{Kind: &historyKind, Max: MaxUsed} }

// DayOf returns the day that holds a time: its date, as a midnight in UTC, and its bounds.
func (h History) DayOf(at int64) (date time.Time, starts, ends int64) {
	year, month, day := time.UnixMicro(at).In(h.Zone).Date()
	starts, ends = StartOfDay(year, month, day, h.Zone), StartOfDay(year, month, day+1, h.Zone)
	if ends <= at { // The date runs behind when clocks are put back across midnight.
		day, starts, ends = day+1, ends, StartOfDay(year, month, day+2, h.Zone)
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC), starts, ends
}

// MonthAt returns the month whose page has the day that holds a time.
func (h History) MonthAt(at int64) Month {
	date, _, _ := h.DayOf(at)
	return MonthOf(date)
}

// OldestKept returns the first instant of the oldest day that is kept at a time.
func (h History) OldestKept(now int64) time.Time {
	today, _, _ := h.DayOf(now)
	return time.UnixMicro(StartOfDay(today.Year(), today.Month(), today.Day()-int(h.Days), h.Zone))
}

// DaysOf yields each day of a page that has any use, as its first instant. The page may be nil.
func (h History) DaysOf(m Month, page *Page) iter.Seq2[time.Time, int64] {
	year, month, _ := m.Date(1).Date()
	return func(yield func(time.Time, int64) bool) {
		for i := 0; page != nil && i < len(page); i++ {
			if page[i] > 0 && !yield(time.UnixMicro(StartOfDay(year, month, i+1, h.Zone)).In(h.Zone), page[i]) {
				return
			}
		}
	}
}

// apply runs an op on a history. With no state it only says what the op comes to.
func (h History) apply(op Op, it *Item, s *State, charge bool, now int64) Outcome {
	at := it.Stamp
	if at == 0 {
		at = now
	}
	date, starts, ends := h.DayOf(at)
	o := Outcome{Standing: Standing{Reading: Reading{Reset: max(ends+h.Days*Day-now, 0)}, Max: it.Max, At: now}}
	switch {
	case op == OpRefund:
		o.Units = -it.Cost
	case op != OpPeek && charge:
		o.Units, o.Stamp = it.Cost, starts
	}
	if s == nil {
		return o
	}
	month := MonthOf(date)
	page := s.Pages[month]
	if page == nil && o.Units > 0 {
		page = s.addPage(month, h.MonthAt(now-(h.Days+1)*Day))
	}
	if page != nil {
		page[date.Day()-1] = max(Add(page[date.Day()-1], o.Units), 0)
		if op == OpPeek {
			o.Page = new(*page)
		}
	}
	return o
}

// addPage starts a month's page, and forgets those before the oldest that is kept.
func (s *State) addPage(month, oldest Month) *Page {
	pages := map[Month]*Page{month: {}}
	for m, page := range s.Pages {
		if m >= oldest {
			pages[m] = page
		}
	}
	s.Pages = pages
	return pages[month]
}
