package replay

import "time"

const (
	maxBars = 120
	day     = 24 * time.Hour
)

// Timeline counts requests over time, in bars that widen as the log goes on.
type Timeline struct {
	start time.Time
	step  time.Duration
	bars  []bar
}

type bar struct{ allowed, denied int64 }

// add counts a request as allowed. It must be no earlier than the last.
func (t *Timeline) add(at time.Time) {
	if t.step == 0 {
		t.start, t.step = at.Truncate(time.Second), time.Second
	}
	for at.Sub(t.start)/t.step >= maxBars {
		t.widen()
	}
	t.barAt(at).allowed++
}

// deny counts a request that has been added as denied instead.
func (t *Timeline) deny(at time.Time) {
	b := t.barAt(at)
	b.allowed, b.denied = b.allowed-1, b.denied+1
}

func (t *Timeline) barAt(at time.Time) *bar {
	i := int(at.Sub(t.start) / t.step)
	for len(t.bars) <= i {
		t.bars = append(t.bars, bar{})
	}
	return &t.bars[i]
}

func (t *Timeline) timeOf(bar int) time.Time { return t.start.Add(time.Duration(bar) * t.step) }

func (t *Timeline) widen() {
	step := widerThan(t.step)
	wider := Timeline{start: t.start.Truncate(step), step: step}
	for i, b := range t.bars {
		sum := wider.barAt(t.timeOf(i))
		sum.allowed, sum.denied = sum.allowed+b.allowed, sum.denied+b.denied
	}
	*t = wider
}

// Each step is a multiple of the one before, so that bars merge whole.
var steps = []time.Duration{
	5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day,
}

func widerThan(step time.Duration) time.Duration {
	for _, wider := range steps {
		if wider > step {
			return wider
		}
	}
	return 2 * step
}
