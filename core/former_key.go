package core

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// formerKeyKnown is how long an answer about a former key is relied on. An older process may yet write to it.
	formerKeyKnown = time.Minute
	// A counter this close to its end is let go, since a charge could arrive after that and start it again.
	formerKeyEnding = time.Second
)

// SetFormerKey names the key that an earlier release gave this check. For as long as a count, a lock or
// an override is stored under it, it is used in place of Key. It is for middleware.
func (c *Check) SetFormerKey(key string) { c.formerKey = key }

// formerKeys remembers which former keys are in use, so that most calls need no second round trip.
type formerKeys struct {
	mu    sync.Mutex
	known map[counter.ID]formerKey
}

type formerKey struct {
	inUse bool
	until time.Time
}

// keepFormerKey gives an item its former key, if anything is stored under that.
func (l *Limiter) keepFormerKey(ctx context.Context, it *counter.Item, key string) {
	former := *it
	former.Key, former.Cost = key, min(it.Cost, 1)
	identify(&former)
	if l.live != nil && l.live.HasOwn(ctx, &former) || l.holdsCount(ctx, former) {
		it.Key, it.ID = former.Key, former.ID
	}
}

// holdsCount reports whether a counter is in use. In an outage the last answer stands.
func (l *Limiter) holdsCount(ctx context.Context, former counter.Item) bool {
	f, now := &l.formerKeys, time.Now()
	f.mu.Lock()
	last := f.known[former.ID]
	f.mu.Unlock()
	if now.Before(last.until) {
		return last.inUse
	}
	found := l.ask(ctx, counter.OpPeek, []counter.Item{former})[0]
	if found.Err != nil {
		return last.inUse
	}
	left := duration(found.Reset) - formerKeyEnding
	answer := formerKey{inUse: left > 0, until: now.Add(formerKeyKnown)}
	if answer.inUse {
		answer.until = now.Add(min(left, formerKeyKnown))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known == nil || len(f.known) >= l.opts.MaxLocalKeys {
		f.known = map[counter.ID]formerKey{}
	}
	f.known[former.ID] = answer
	return answer.inUse
}
