package prom

import (
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/core"
)

// unitsCollector adds the bills that Observe has seen to those that the watched limiter has corrected.
type unitsCollector struct {
	limiter  *atomic.Pointer[core.Limiter]
	admitted sync.Map // from a rule's name to an *atomic.Int64

	billed, givenBack *prometheus.Desc
}

func newUnitsCollector(limiter *atomic.Pointer[core.Limiter], labels prometheus.Labels) *unitsCollector {
	describe := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, []string{"rule"}, labels)
	}
	return &unitsCollector{
		limiter:   limiter,
		billed:    describe("weir_units_total", "Units billed, by rule."),
		givenBack: describe("weir_refunded_units_total", "Billed units that were given back, by rule."),
	}
}

func (u *unitsCollector) add(rule string, units int64) {
	total, found := u.admitted.Load(rule)
	if !found {
		total, _ = u.admitted.LoadOrStore(rule, new(atomic.Int64))
	}
	total.(*atomic.Int64).Add(units)
}

func (u *unitsCollector) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- u.billed
	descriptions <- u.givenBack
}

func (u *unitsCollector) Collect(metrics chan<- prometheus.Metric) {
	billed := map[string]int64{}
	for rule, total := range u.admitted.Range {
		billed[rule.(string)] = total.(*atomic.Int64).Load()
	}
	limiter := u.limiter.Load()
	var corrected map[string]core.Corrected
	if limiter != nil {
		corrected = limiter.Corrected()
	}
	for rule, c := range corrected {
		billed[rule] += c.Added
	}
	for rule, units := range billed {
		metrics <- prometheus.MustNewConstMetric(u.billed, prometheus.CounterValue, float64(units), rule)
		if limiter != nil {
			metrics <- prometheus.MustNewConstMetric(u.givenBack, prometheus.CounterValue, float64(corrected[rule].GivenBack), rule)
		}
	}
}
