package prom

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir/core"
)

// Watch adds the metrics for units that are corrected, owed, written back, dropped and unconfirmed,
// and the count of processes. Each scrape reads them from the limiter. It may be
// called before or after the collector is registered. A collector watches one limiter: a
// later call replaces it, and nil removes the metrics.
func (c *Collector) Watch(limiter *core.Limiter) { c.stats.limiter.Store(limiter) }

// statsCollector reports nothing until it has a limiter, since zeros would claim that nothing was lost.
type statsCollector struct {
	limiter atomic.Pointer[core.Limiter]

	owed, writtenBack, dropped, unconfirmed, processes *prometheus.Desc
}

func newStatsCollector(labels prometheus.Labels) *statsCollector {
	describe := func(name, help string) *prometheus.Desc { return prometheus.NewDesc(name, help, nil, labels) }
	return &statsCollector{
		owed:        describe("weir_owed_units", "Units waiting to be written back to Redis, or for a late reply."),
		writtenBack: describe("weir_written_back_units_total", "Units written back to Redis after an outage."),
		dropped:     describe("weir_dropped_units_total", "Owed units given up at MaxLocalKeys or at Close."),
		unconfirmed: describe("weir_unconfirmed_units_total", "Units sent to Redis and never answered."),
		processes:   describe("weir_processes", "Processes that share the limits, as this one last counted them."),
	}
}

func (s *statsCollector) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{s.owed, s.writtenBack, s.dropped, s.unconfirmed, s.processes} {
		descriptions <- description
	}
}

func (s *statsCollector) Collect(metrics chan<- prometheus.Metric) {
	limiter := s.limiter.Load()
	if limiter == nil {
		return
	}
	stats := limiter.Stats()
	metrics <- prometheus.MustNewConstMetric(s.owed, prometheus.GaugeValue, float64(stats.Owed))
	metrics <- prometheus.MustNewConstMetric(s.writtenBack, prometheus.CounterValue, float64(stats.WrittenBack))
	metrics <- prometheus.MustNewConstMetric(s.dropped, prometheus.CounterValue, float64(stats.Dropped))
	metrics <- prometheus.MustNewConstMetric(s.unconfirmed, prometheus.CounterValue, float64(stats.Unconfirmed))
	metrics <- prometheus.MustNewConstMetric(s.processes, prometheus.GaugeValue, float64(stats.Processes))
}
