package local

import (
	"context"
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// askOtherKeysFirst is for an Allow on a sharded client, where each Key is charged apart, and given back
// if another denies. For that moment a link would seem full to other calls, and they would be billed
// under the next for good. So the Key of a link that can overflow waits for the verdict of the rest.
func (s *Store) askOtherKeysFirst(ctx context.Context, items []counter.Item, outcomes []counter.Outcome) {
	first := slices.IndexFunc(items, func(it counter.Item) bool { return it.Overflows })
	if first < 0 || !s.Redis.IsSharded() {
		return
	}
	var waiting []int
	for i := range items {
		if items[i].ID.Client == items[first].ID.Client && outcomes[i].Open() {
			waiting, outcomes[i].Source = append(waiting, i), counter.Unchecked
		}
	}
	s.askRedis(ctx, counter.OpAllow, items, outcomes)
	denied := counter.Denied(items, outcomes)
	for _, i := range waiting {
		if !denied || items[i].Storage != counter.InPages {
			outcomes[i] = counter.Outcome{}
		}
	}
	if !denied {
		return
	}
	// The call is refused, but its wait depends on these too.
	peeked := slices.Clone(outcomes)
	s.askRedis(ctx, counter.OpPeek, items, peeked)
	for _, i := range waiting {
		outcomes[i] = counter.Outcome{Standing: counter.Standing{Max: items[i].Max}, Source: counter.Unchecked}
		if peeked[i].Source == counter.Redis {
			outcomes[i] = peeked[i]
		}
	}
}
