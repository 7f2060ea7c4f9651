package control

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/live"
)

// Rule is a limit that a live process has used under a name. A name has several if its
// limit depends on the client's plan, or has been changed.
type Rule struct {
	// Name is the check's.
	Name string
	// Type is the limit's, as a policy file spells it, such as "sliding_window".
	Type string
	// Max is the capacity, before any override.
	Max int64
	// Per is the period. A Quota's is 1, 7 or 31 days, or zero for a lifetime.
	Per time.Duration
	// Rate is a TokenBucket's.
	Rate int64
	// LastUsed is right to about ten seconds.
	LastUsed time.Time
	// History says that the check keeps one, and Link that it is in a chain.
	History, Link bool

	limit counter.Limit
}

// Rules returns those used in the last 35 days, by name, and for each name its 16 latest
// limits from the newest.
func (c *Control) Rules(ctx context.Context) ([]Rule, error) {
	if err := c.checkRing(ctx); err != nil {
		return nil, failure(ctx, err)
	}
	listings, err := c.listings(ctx, 0)
	if err != nil {
		return nil, failure(ctx, err)
	}
	var rules []Rule
	limits := make(map[string][]string)
	for _, l := range listings {
		limit, err := counter.Decode(l.Type, l.Limit)
		if err != nil {
			continue // It is no rule, or has a type from a later version.
		}
		// A limit is listed again when its check gains a history or a chain.
		text := l.Type + string(l.Limit)
		if len(limits[l.Name]) == live.MaxLimits || slices.Contains(limits[l.Name], text) {
			continue
		}
		limits[l.Name] = append(limits[l.Name], text)
		var bucket struct{ Rate int64 }
		_ = json.Unmarshal(l.Limit, &bucket) // It has just been decoded as a limit.
		shape := limit.Shape()
		rules = append(rules, Rule{l.Name, l.Type, shape.Max, time.Duration(shape.Per) * time.Microsecond, bucket.Rate, l.at, l.History, l.Link, limit})
	}
	slices.SortStableFunc(rules, func(a, b Rule) int { return strings.Compare(a.Name, b.Name) })
	return rules, nil
}

type listing struct {
	live.Listing
	at time.Time
}

// listings returns what applications have published, from the newest. It reads each
// server's from a rank, which is 0 for all and -1 for the last.
func (c *Control) listings(ctx context.Context, from int64) (listings []listing, err error) {
	answers, err := askAll(ctx, c, func(ctx context.Context, server live.Server) ([]redis.Z, error) {
		return server.ZRangeWithScores(ctx, c.keys.Rules(), from, -1).Result()
	})
	var members []redis.Z
	for _, each := range answers {
		members = append(members, each.value...)
	}
	slices.SortStableFunc(members, func(a, b redis.Z) int { return cmp.Compare(b.Score, a.Score) })
	seen := make(map[string]bool) // A Ring's shards repeat each other.
	for _, member := range members {
		text, _ := member.Member.(string)
		l := listing{at: time.Unix(int64(member.Score), 0).UTC()}
		if !seen[text] && json.Unmarshal([]byte(text), &l.Listing) == nil {
			listings, seen[text] = append(listings, l), true
		}
	}
	return listings, err
}
