package replay

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Client is what one key did under one rule.
type Client struct {
	Key      string `json:"key"`
	Requests int64  `json:"requests"`
	Denied   int64  `json:"denied"`
	// PeakUsage is the highest that its count would have been if nothing were denied.
	PeakUsage int64 `json:"peak_usage"`
}

// clients remembers a bounded number of a rule's clients, for the report. It has no part
// in any verdict.
type clients struct {
	limit     int
	byKey     map[string]*Client
	truncated bool
}

func (c *clients) get(key string) *Client {
	if client := c.byKey[key]; client != nil {
		return client
	}
	if len(c.byKey) >= c.limit {
		c.truncated = true
		for _, quiet := range c.worstFirst()[c.limit/2:] {
			delete(c.byKey, quiet.Key)
		}
	}
	client := &Client{Key: strings.Clone(key)} // The key would keep its whole line in memory.
	c.byKey[client.Key] = client
	return client
}

// worstFirst returns the most denied clients first, and then the busiest.
func (c *clients) worstFirst() []*Client {
	return slices.SortedFunc(maps.Values(c.byKey), func(a, b *Client) int {
		if order := cmp.Or(cmp.Compare(b.Denied, a.Denied), cmp.Compare(b.PeakUsage, a.PeakUsage)); order != 0 {
			return order
		}
		return strings.Compare(a.Key, b.Key)
	})
}
