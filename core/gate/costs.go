package gate

import (
	"fmt"
	"maps"
	"slices"
)

// costs is a rule's Costs, sorted with the most specific route first.
type costs []routeCost

type routeCost struct {
	route
	cost int64
}

func (r *Rule) parseCosts() (costs, error) {
	routes, err := r.parseEntries("Costs", slices.Sorted(maps.Keys(r.Costs)))
	if err != nil {
		return nil, err
	}
	var parsed costs
	for _, route := range routes {
		entry := routeCost{route, r.Costs[route.text]}
		if entry.cost < 0 {
			return nil, r.badEntry("Costs", entry.text, fmt.Sprintf("the cost of %q is negative", entry.text))
		}
		for _, other := range parsed {
			if other.cost != entry.cost && other.covers(&route) && route.covers(&other.route) {
				return nil, r.badEntry("Costs", entry.text, fmt.Sprintf("it and %q are one route with two costs", other.text))
			}
		}
		parsed = append(parsed, entry)
	}
	slices.SortStableFunc(parsed, func(a, b routeCost) int { return compareSpecificity(&a.route, &b.route) })
	return parsed, nil
}

// of returns the highest cost among the routes that the request could reach. If it is not sure to
// reach that route, the route is returned too.
func (c costs) of(t *target) (highest int64, doubted *route) {
	for i := range c {
		if c[i].surelyServes(t) {
			if c[i].cost >= highest {
				return c[i].cost, nil
			}
			return highest, doubted
		}
		if c[i].cost > highest && c[i].reach(t) >= perhaps {
			highest, doubted = c[i].cost, &c[i].route
		}
	}
	if highest <= 1 {
		return 1, nil
	}
	return highest, doubted
}
