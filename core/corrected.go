package core

import (
	"maps"
	"sync"
)

// Corrected is what has been billed under one Name outside Allow. Both figures only grow.
type Corrected struct {
	_ struct{}

	// Added is the units from Settle and Charge, and GivenBack those from Settle, Refund and Release.
	Added, GivenBack int64
}

// Corrected returns the limiter's totals by Name, for metrics. [Options.Observe] sees the rest of the bills.
func (l *Limiter) Corrected() map[string]Corrected {
	l.corrected.Lock()
	defer l.corrected.Unlock()
	return maps.Clone(l.corrected.byName)
}

// maxCorrectedNames bounds the totals of a program that makes its names from requests.
const maxCorrectedNames = 5000

type corrected struct {
	sync.Mutex
	byName map[string]Corrected
}

func (c *corrected) add(name string, units int64) {
	c.Lock()
	defer c.Unlock()
	sum, known := c.byName[name]
	if units == 0 || !known && len(c.byName) == maxCorrectedNames {
		return
	}
	if c.byName == nil {
		c.byName = make(map[string]Corrected)
	}
	sum.Added, sum.GivenBack = sum.Added+max(units, 0), sum.GivenBack+max(-units, 0)
	c.byName[name] = sum
}
