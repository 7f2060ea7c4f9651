package core

import (
	"context"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// Reset forgets the checks' counts, and lifts a lock or a block. It reports
// whether there was anything to forget. An outage is [ErrUnavailable]; what this
// process has counted by itself is forgotten all the same.
func (l *Limiter) Reset(ctx context.Context, checks ...Check) (found bool, err error) {
	c := newCall()
	defer c.done()
	if err := l.prepare(c, checks); err != nil {
		return false, err
	}
	for i := range c.items {
		c.items[i].Cost = min(c.items[i].Cost, 1)
	}
	err = l.run(ctx, counter.Reset, c)
	found = c.counted.Where(c.items, func(it *counter.Item) bool { return it.Reset > 0 }) != 0
	if l.redis != nil && ctx.Err() == nil {
		l.memory.Do(counter.Reset, c.items, c.counted)
	}
	l.forgetDenials(c.items, c.counted)
	return found, err
}

// Block makes the [Blocklist] check with this name and key deny for d from now,
// in place of any earlier block. Reset lifts it. An outage is [ErrUnavailable].
func (l *Limiter) Block(ctx context.Context, name, key string, d time.Duration) error {
	c := newCall()
	defer c.done()
	if err := l.prepare(c, []Check{{Name: name, Key: key, Limit: Blocklist{}}}); err != nil {
		return err
	}
	if err := checkSpan("the block's duration", d); err != nil {
		return invalidCheck(name, err)
	}
	c.items[0].Args[0] = micros(d)
	err := l.run(ctx, counter.Hold, c)
	if l.denials != nil {
		l.denials.Invalidate(&c.items[0])
	}
	if err == nil && l.redis != nil {
		l.memory.Note(&c.items[0]) // so that it outlasts an outage here
	}
	return err
}
