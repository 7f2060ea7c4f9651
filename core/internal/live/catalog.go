package live

import (
	"context"
	"encoding/json"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// RuleLife is how long a rule is listed after its last use. It outlasts a month's quota.
	RuleLife = 35 * 24 * time.Hour
	// MaxLimits is how many limits are listed for one name. LimitFor can make any number.
	MaxLimits = 16
	// maxRules bounds the list, in a process and in Redis.
	maxRules = 5000
	// republish is how often a rule that stays in use is written again.
	republish = 10 * time.Second
)

// Listing is a member of the sorted set of rules. It is a rule, or the names of a Ring's shards.
type Listing struct {
	Name  string          `json:"name,omitempty"`
	Type  string          `json:"type,omitempty"`
	Limit json.RawMessage `json:"limit,omitempty"`
	// History and Link say that the check keeps one, and that it is in a chain.
	History bool     `json:"history,omitempty"`
	Link    bool     `json:"link,omitempty"`
	Ring    []string `json:"ring,omitempty"`
}

// catalog collects the rules that this process uses.
type catalog struct {
	mu     sync.RWMutex
	limits map[string][]counter.Limit // by name, since began
	count  int
	began  time.Time
	unsent []Listing
}

func (c *catalog) note(it *counter.Item) {
	c.mu.RLock()
	isNew := c.isNew(it)
	c.mu.RUnlock()
	if !isNew {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isNew(it) {
		limit, _ := json.Marshal(it.Limit) // It holds only numbers, booleans and names.
		c.limits[it.Name], c.count = append(c.limits[it.Name], it.Limit), c.count+1
		c.unsent = append(c.unsent, Listing{Name: it.Name, Type: it.Type, Limit: limit, History: it.History != nil, Link: it.Link})
	}
}

func (c *catalog) isNew(it *counter.Item) bool {
	known := c.limits[it.Name]
	for _, limit := range known {
		if limit == it.Limit {
			return false
		}
	}
	return len(known) < MaxLimits && c.count < maxRules
}

// take returns the rules that have not been sent. From time to time it starts afresh, so
// that those still in use are sent again.
func (c *catalog) take(now time.Time) (unsent []Listing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.began) >= republish {
		c.limits, c.count, c.began = make(map[string][]counter.Limit), 0, now
	}
	unsent, c.unsent = c.unsent, nil
	return unsent
}

// publishRules adds to the list, and keeps it short.
func publishRules(ctx context.Context, server Server, keys Keys, listings []Listing, now time.Time) error {
	members := make([]redis.Z, len(listings))
	for i, listing := range listings {
		text, _ := json.Marshal(listing)
		members[i] = redis.Z{Score: float64(now.Unix()), Member: text}
	}
	_, err := server.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for start := 0; start < len(members); start += batch {
			pipe.ZAdd(ctx, keys.Rules(), members[start:min(start+batch, len(members))]...)
		}
		pipe.ZRemRangeByScore(ctx, keys.Rules(), "0", strconv.FormatInt(now.Add(-RuleLife).Unix(), 10))
		pipe.ZRemRangeByRank(ctx, keys.Rules(), 0, -maxRules-1)
		pipe.Expire(ctx, keys.Rules(), RuleLife)
		return nil
	})
	return err
}
