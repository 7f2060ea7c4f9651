package wire

import (
	"cmp"
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// histories is what a run says of its histories beside their rows. Each argument costs Redis
// about 3% of a call, so their numbers are packed.
type histories struct {
	labels []string
	// From starts to ends, in seconds, it is the day that each history for today was sent with. ends is zero if there is none.
	starts, ends int64
}

// add returns the term of a history's item, as lua/pages.lua describes it.
func (hs *histories) add(it *counter.Item, now int64) (term int64) {
	h, at := it.Limit.(counter.History), cmp.Or(it.Stamp, now)
	date, starts, ends := h.DayOf(at)
	term, hs.labels = int64(date.Day()+64*len(hs.labels)), append(hs.labels, h.Label(at))
	if it.Stamp != 0 {
		return term + 32
	}
	hs.starts, hs.ends = max(hs.starts, starts/counter.Second), min(cmp.Or(hs.ends, counter.Forever), ends/counter.Second)
	return term
}

func (hs *histories) appendArgs(args []any) []any {
	switch {
	case len(hs.labels) == 0:
		return args
	case hs.ends == 0:
		args = append(args, 0, "")
	case hs.ends <= hs.starts: // The calls disagree, so they get a span that is long past.
		args = append(args, 1, "")
	default:
		args = append(args, hs.starts<<18+hs.ends-hs.starts, "")
	}
	for _, label := range slices.Backward(hs.labels) {
		args = append(args, label)
	}
	return args
}
