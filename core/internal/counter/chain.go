package counter

import (
	"fmt"
	"slices"
)

// MaxLinks is the most links in a chain.
const MaxLinks = 4

// Link is what is needed of a check, or a rule, to put it in a chain.
type Link struct {
	Name, OverflowOf           string
	Kind                       *Kind
	Shadow, Prefetch, Deferred bool
}

// Chain has the indexes of some links, from the one that is spent first.
type Chain []int

// ChainFault is why some links make no chain.
type ChainFault struct {
	// Name is that of the link at fault.
	Name, Field string
	// Problem completes a sentence that starts with the field.
	Problem string
}

// Chains returns the chains among some links.
func Chains(links []Link) (chains []Chain, fault *ChainFault) {
	next := map[int]int{}
	for i, link := range links {
		if link.OverflowOf == "" {
			continue
		}
		named := func(other Link) bool { return other.Name == link.OverflowOf }
		before := slices.IndexFunc(links, named)
		switch taker, forks := next[before]; {
		case before < 0:
			return nil, link.fault("OverflowOf", "is %.70q, and nothing beside it has that name", link.OverflowOf)
		case slices.ContainsFunc(links[before+1:], named):
			return nil, link.fault("OverflowOf", "is %q, and several checks have that name", link.OverflowOf)
		case forks:
			return nil, link.fault("OverflowOf", "is %q, whose overflow already goes to %q; a chain cannot fork", link.OverflowOf, links[taker].Name)
		}
		next[before] = i
	}
	for first := range links {
		if _, overflows := next[first]; overflows && links[first].OverflowOf == "" {
			var chain Chain
			for i, more := first, true; more; {
				chain = append(chain, i)
				i, more = next[i]
			}
			chains = append(chains, chain)
		}
	}
	for i, link := range links {
		if link.OverflowOf != "" && ChainOf(chains, i) == nil {
			return nil, link.fault("OverflowOf", "is %q, which makes a loop; a chain needs a first link", link.OverflowOf)
		}
	}
	for _, chain := range chains {
		if fault := chain.validate(links); fault != nil {
			return nil, fault
		}
	}
	return chains, nil
}

func (c Chain) validate(links []Link) *ChainFault {
	for n, i := range c {
		switch link := links[i]; {
		case n == MaxLinks:
			return link.fault("OverflowOf", "makes it link %d of a chain, and the most is %d", n+1, MaxLinks)
		case !link.Kind.Billable():
			return link.fault("Limit", "is of the type %s, and a link of a chain must be a fixed_window, sliding_window, token_bucket, quota or unlimited", link.Kind.Type)
		case link.Shadow:
			return link.fault("Shadow", "is set, and a link of a chain cannot be a shadow")
		case link.Deferred:
			return link.fault("Deferred", "is set, and a link of a chain must be charged when it is chosen")
		case link.Prefetch && n < len(c)-1:
			return link.fault("Prefetch", "is set, and only the last link of a chain may have it, since credit would make a link overflow early")
		}
	}
	return nil
}

func (l Link) fault(field, format string, args ...any) *ChainFault {
	return &ChainFault{l.Name, field, fmt.Sprintf(format, args...)}
}

// ChainOf returns the chain that has an index, or nil.
func ChainOf(chains []Chain, i int) Chain {
	for _, chain := range chains {
		if slices.Contains(chain, i) {
			return chain
		}
	}
	return nil
}
