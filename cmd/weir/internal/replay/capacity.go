package replay

import "github.com/weir/weir/core"

// resized returns a limit's capacity, and a copy with another. Both are zero for a type
// that counts nothing.
func resized(limit core.Limit, to int64) (was int64, changed core.Limit) {
	switch l := limit.(type) {
	case core.FixedWindow:
		was, l.Max = l.Max, to
		return was, l
	case core.SlidingWindow:
		was, l.Max = l.Max, to
		return was, l
	case core.SlidingLog:
		was, l.Max = l.Max, to
		return was, l
	case core.Lockout:
		was, l.Max = l.Max, to
		return was, l
	case core.Quota:
		was, l.Max = l.Max, to
		return was, l
	case core.TokenBucket:
		if was, l.Burst = l.Burst, to; was == 0 {
			was = l.Rate
		}
		return was, l
	}
	return 0, nil
}

func capacity(limit core.Limit) int64 {
	was, _ := resized(limit, 0)
	return was
}

// uncapped returns a limit with the largest power of ten that is valid as its capacity.
func uncapped(limit core.Limit) core.Limit {
	for room, own := int64(1e12), capacity(limit); own > 0 && room > own; room /= 10 {
		if _, roomy := resized(limit, room); (core.Check{Name: "sample", Key: "sample", Limit: roomy}).Validate() == nil {
			return roomy
		}
	}
	return limit
}
