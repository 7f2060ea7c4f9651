package main

import (
	"fmt"
	"time"

	"github.com/weir/weir/bench/internal/workload"
	"github.com/weir/weir/internal/testkit/redistest"
)

func memory(b *bench) {
	fmt.Println("Target: at most 170 B a client, and 12 B a hit in a log.\n\n| | bytes | of | target |\n|---|--:|---|---|")
	// Slow to refill, so that no key expires while the others are written.
	slow := policy{max: 5, per: time.Minute, limits: 1}
	for _, c := range b.chosen(baselines, others[:1], mainTypes, otherTypes[:1]) {
		bytes, verdict := b.bytesPerKey(c, slow, 10_000, 3), ""
		if c.role == targeted {
			verdict = b.verdict(bytes <= 170)
		}
		fmt.Printf("| %s | %.0f | one of 10,000 clients | %s |\n", c.name, bytes, verdict)
	}
	if !b.wants(slidingLog) {
		return
	}
	perHit := b.bytesPerKey(slidingLog, policy{max: 1000, per: time.Hour, limits: 1}, 100, 1000) / 1000
	fmt.Printf("| %s | %.1f | one hit in a log of 1,000 | %s |\n", slidingLog.name, perHit, b.verdict(perHit <= 12))
}

// bytesPerKey returns what Redis frees for each key when it is emptied.
func (b *bench) bytesPerKey(c contender, p policy, keys int, hits int64) float64 {
	b.server.Do("flushall")
	rdb := b.direct(load{}).connect()
	d, done := c.setUp(b, rdb, p)
	b.must(spend(d, preparers, workload.ClientKeys(keys), hits))
	done()
	b.must(rdb.Close())
	redistest.Eventually(b, "the client's buffers are freed", func() bool { return b.server.Info("connected_clients") == "1" })
	time.Sleep(300 * time.Millisecond) // Redis finishes growing its tables in the background
	full := info(b.server, "used_memory")
	b.server.Do("flushall", "sync")
	return (full - info(b.server, "used_memory")) / float64(keys)
}
