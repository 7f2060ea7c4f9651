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

// price is what a request costs.
type price struct {
	units int64
	// doubted is the route that it may reach, if that raises the cost from sure.
	doubted *route
	sure    int64
}

// of returns the highest cost among the routes that the request could reach.
func (c costs) of(t *target) price {
	p := price{sure: 1}
	for i := range c {
		if c[i].surelyServes(t) {
			p.sure = c[i].cost
			break
		}
		if c[i].cost > p.units && c.covers(&c[i].route, t) {
			p.units, p.doubted = c[i].cost, &c[i].route
		}
	}
	if p.units <= p.sure {
		return price{units: p.sure}
	}
	return p
}

// covers reports whether a route's cost is for the request. It is not if the request's own method has one for that path.
func (c costs) covers(r *route, t *target) bool {
	reached := r.reach(t)
	if reached != perhaps || len(t.overrides) > 0 {
		return reached >= perhaps
	}
	return !slices.ContainsFunc(c, func(own routeCost) bool {
		return own.method != "" && own.hasMethod(t.request.HTTP.Method) && own.ending == r.ending && slices.Equal(own.segments, r.segments)
	})
}
