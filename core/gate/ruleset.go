package gate

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/core/internal/counter"
)

// RuleSet holds rules that can be replaced while requests are being served. Counts
// live in the limiter, so a rule that keeps its name, key, type and period keeps them.
// A RuleSet is safe for concurrent use, and several middlewares can share one.
type RuleSet struct {
	current atomic.Pointer[edition]
}

// NewRuleSet returns a set of at least one rule. An error is as for [New].
func NewRuleSet(rules ...Rule) (*RuleSet, error) {
	set := &RuleSet{}
	if err := set.Replace(rules...); err != nil {
		return nil, err
	}
	return set, nil
}

// Replace puts these rules in force in place of all the others. On an error, which is
// as for [NewRuleSet], nothing changes. A request that is under way keeps the rules that
// it began with, for its refunds and its slots too.
func (s *RuleSet) Replace(rules ...Rule) error {
	next, err := newEdition(rules)
	if err == nil {
		s.current.Store(next)
	}
	return err
}

// Rules returns a copy of the rules that are in force.
func (s *RuleSet) Rules() []Rule {
	var rules []Rule
	if inForce := s.current.Load(); inForce != nil {
		for i := range inForce.rules {
			rules = append(rules, inForce.rules[i].clone())
		}
	}
	return rules
}

// edition is the rules of a RuleSet between two replacements. They never change, so
// requests read them without a lock.
type edition struct {
	rules  []rule
	names  []string
	routed bool // whether any rule has Routes, Except or Costs
	advice sync.Once
}

func newEdition(rules []Rule) (*edition, error) {
	if len(rules) == 0 {
		return nil, badOption("RuleSet", "its RuleSet has no Rules")
	}
	e, named, always := &edition{}, map[string]bool{}, 0
	for i, r := range rules {
		compiled, err := compile(r.clone())
		if err != nil {
			return nil, fmt.Errorf("in Rules[%d]: %w", i, err)
		}
		if named[r.Name] {
			return nil, r.badField("Name", fmt.Sprintf("its Name is repeated in Rules[%d]", i))
		}
		named[r.Name] = true
		e.rules, e.names = append(e.rules, compiled), append(e.names, r.Name)
	}
	if err := linkUp(e.rules); err != nil {
		return nil, err
	}
	for i := range e.rules {
		r := &e.rules[i]
		if len(r.Routes)+len(r.Except)+len(r.Costs) > 0 {
			e.routed = true
		} else if r.When == nil && r.Cost == nil && r.OverflowOf == "" {
			always += 1 + len(r.links)
		}
	}
	if always > counter.MaxItems {
		return nil, badOption("Rules", fmt.Sprintf("%d Rules apply to every request, and the most is %d", always, counter.MaxItems))
	}
	return e, nil
}

// adviseOnce logs the rules' probable mistakes. A RuleSet has no logger, so this is
// left to the first gate that uses the edition.
func (e *edition) adviseOnce(log *slog.Logger) {
	e.advice.Do(func() {
		for i := range e.rules {
			for _, slip := range e.rules[i].slips() {
				log.Warn("weir: "+slip.Problem, "rule", slip.Name, "route", slip.Entry)
			}
		}
	})
}

// clone returns a rule that shares no slice or map with r.
func (r Rule) clone() Rule {
	r.Routes, r.Except, r.Costs = slices.Clone(r.Routes), slices.Clone(r.Except), maps.Clone(r.Costs)
	return r
}
