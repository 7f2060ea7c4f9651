package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// SlidingLog allows never more than Max units in any span of Per. A hit at t
// stops counting at t+Per. It stores about 10 bytes for each unit spent, so for
// large limits or costs prefer [SlidingWindow].
type SlidingLog struct {
	_ struct{}

	// Max is the units in any span of Per, at most 100,000.
	Max int64
	// Per is the span's length.
	Per time.Duration
}

func (l SlidingLog) arithmetic() (counter.Limit, *FieldError) {
	return slidingLog{Max: l.Max, Per: micros(l.Per)},
		cmp.Or(checkCount("SlidingLog.Max", l.Max, maxLog), checkSpan("SlidingLog.Per", l.Per))
}

var slidingLogKind = register[SlidingLog, slidingLog](counter.Kind{Type: "sliding_log", Code: 'l', Storage: counter.InLog, WrittenBack: true})

// slidingLog is also the twin of lua/hit_log.lua. A charge's stamp is the time of its hits.
type slidingLog struct {
	Max int64 `json:"max"`
	Per int64 `json:"per"`
}

func (l slidingLog) Shape() counter.Shape {
	return counter.Shape{Kind: slidingLogKind, Max: l.Max, Per: l.Per, Window: l.Per}
}

func (l slidingLog) Terms(int64) counter.Terms { return counter.Terms{l.Max, l.Per} }

// live returns the hits that still count.
func (l slidingLog) live(s *counter.State, now int64) []int64 {
	aged, _ := slices.BinarySearch(s.Log.Hits, now-l.Per+1)
	return s.Log.Hits[aged:]
}

func (l slidingLog) Mend(s *counter.State, now int64) {
	if hits := s.Log.Hits; len(hits) > 0 && hits[len(hits)-1] > counter.Latest(now) {
		s.Log.Hits = slices.Repeat([]int64{now}, len(l.live(s, now)))
	}
}

func (l slidingLog) Read(s *counter.State, now int64) counter.Reading {
	live := l.live(s, now)
	if len(live) == 0 {
		return counter.Reading{}
	}
	return counter.Reading{Used: int64(len(live)), Reset: live[len(live)-1] + l.Per - now}
}

func (l slidingLog) Wait(s *counter.State, cost, now int64) int64 {
	live := l.live(s, now)
	over := int64(len(live)) + cost - l.Max
	return live[over-1] + l.Per - now
}

func (l slidingLog) Charge(s *counter.State, it *counter.Item, now int64) int64 {
	live, stamp := l.live(s, now), now
	if len(live) > 0 {
		stamp = max(now, live[len(live)-1]) // The log stays in order when the clock steps back.
	}
	for range it.Cost {
		live = append(live, stamp)
	}
	s.Log.Hits = live
	return stamp
}

func (slidingLog) Refund(s *counter.State, it *counter.Item, _ int64) int64 {
	first, _ := slices.BinarySearch(s.Log.Hits, it.Stamp)
	end, _ := slices.BinarySearch(s.Log.Hits, it.Stamp+1)
	first = max(first, end-int(it.Cost))
	s.Log.Hits = slices.Delete(s.Log.Hits, first, end)
	return int64(end - first)
}

func (l slidingLog) Resize(capacity int64, _ counter.Ratio) counter.Limit {
	l.Max = min(capacity, maxLog)
	return l
}

// Inherit knows only the time of the newest hit. Giving it to them all errs toward limiting.
func (l slidingLog) Inherit(s *counter.State, last *counter.Standing, share func(int64) int64) {
	s.Log.Hits = slices.Repeat([]int64{last.At + last.Reset - l.Per}, int(share(last.Used)))
}
