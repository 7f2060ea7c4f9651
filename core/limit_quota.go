package core

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// Period is a unit of the calendar.
type Period int

// The periods of a [Quota]. Each starts with the first instant of a day.
const (
	Day  Period = iota + 1
	Week        // from Monday
	Month
)

// Quota allows Max units in each calendar day, week or month. A changed Zone or
// StartDay applies from the client's next window.
type Quota struct {
	_ struct{}

	// Max is the units in each period.
	Max int64
	// Per is Day, Week or Month.
	Per Period
	// Zone is where the calendar hangs. Nil means UTC.
	Zone *time.Location
	// StartDay is the day on which a Month starts, from 1 to 31; zero means 1.
	// A month that is too short starts on its last day.
	StartDay int
}

// Each period's usual length, which names it in Redis keys.
const (
	dayMicros   = 86_400_000_000
	weekMicros  = 7 * dayMicros
	monthMicros = 31 * dayMicros
)

func (q Quota) describe(s *counter.Spec) error {
	switch {
	case q.Per < Day || q.Per > Month:
		return errors.New("Quota.Per is not core.Day, core.Week or core.Month")
	case q.StartDay < 0 || q.StartDay > 31:
		return fmt.Errorf("Quota.StartDay is %d, and must be from 1 to 31", q.StartDay)
	case q.StartDay != 0 && q.Per != Month:
		return errors.New("Quota.StartDay is set, but applies only to core.Month")
	}
	s.Kind, s.Max, s.Args[0], s.Zone = &quota, q.Max, int64(max(q.StartDay, 1)), cmp.Or(q.Zone, time.UTC)
	s.Per = [...]int64{Day: dayMicros, Week: weekMicros, Month: monthMicros}[q.Per]
	return checkCount("Quota.Max", q.Max, maxCount)
}

// The state is a fixed window's.
var quota = counter.Kind{
	Code: 'q', Record: true, Window: calendarWindow, Refund: refundWindow,
	Check: func(s *counter.State, it *counter.Item, now int64, _ counter.Op, charge bool) counter.Outcome {
		ends, used := s.Time, s.A
		if ends <= now {
			_, ends = calendarWindow(it.Spec, now)
			used = 0
		}
		return checkWindow(s, it, now, charge, ends, used)
	},
}

// calendarWindow returns the bounds of the period that holds now.
func calendarWindow(spec counter.Spec, now int64) (starts, ends int64) {
	local := time.UnixMicro(now).In(spec.Zone)
	year, month, day := local.Date()
	// bound is the start of the nth period from the one that today's date suggests.
	bound := func(n int) int64 {
		switch spec.Per {
		case dayMicros:
			return startOfDay(year, month, day+n, spec.Zone)
		case weekMicros:
			return startOfDay(year, month, day-(int(local.Weekday())+6)%7+7*n, spec.Zone)
		default:
			lastDay := time.Date(year, month+time.Month(n+1), 0, 0, 0, 0, 0, time.UTC).Day()
			return startOfDay(year, month+time.Month(n), min(int(spec.Args[0]), lastDay), spec.Zone)
		}
	}
	if starts = bound(0); starts > now {
		return bound(-1), starts
	}
	// The date runs behind when clocks are put back across midnight.
	if ends = bound(1); ends <= now {
		return ends, bound(2)
	}
	return starts, ends
}

// startOfDay returns the first instant of a date. time.Date alone may land on
// either side of a midnight that is skipped or repeated.
func startOfDay(year int, month time.Month, day int, zone *time.Location) int64 {
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	// Walk the zone's spans of constant offset, from before the date can have begun.
	for t := midnight.Add(-24 * time.Hour).In(zone); ; {
		_, offset := t.Zone()
		_, spanEnds := t.ZoneBounds()
		start := midnight.Add(-time.Duration(offset) * time.Second)
		// Past a zone's last listed change, ZoneBounds can end a span early at a year's end.
		if !spanEnds.IsZero() && !spanEnds.After(t) {
			spanEnds = t.Add(time.Hour)
		}
		if spanEnds.IsZero() || start.Before(spanEnds) {
			return max(start.UnixMicro(), t.UnixMicro())
		}
		t = spanEnds
	}
}
