package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/weir/weir/bench/internal/workload"
	"github.com/weir/weir/internal/testkit/redistest"
)

// callgrind is a Redis whose instructions are counted. The counts do not depend on the machine's load.
type callgrind struct {
	*bench
	server *redistest.Server
	output string
	dumps  int
}

// instructionTargets are the most for a lone call, as a part of a peer's, and for one in a batch, of ulule/limiter's.
var instructionTargets = map[string]struct {
	peer           string
	alone, batched float64
}{
	"weir FixedWindow":   {"ulule/limiter", 1.85, 0.62},
	"weir SlidingWindow": {"ulule/limiter", 2.1, 0.62},
	"weir Quota":         {"ulule/limiter", 2.1, 0.62},
	"weir TokenBucket":   {"redis_rate", 0.95, 0.7},
}

// startCallgrind returns nil, and says why, if it cannot.
func (b *bench) startCallgrind() *callgrind {
	if _, err := exec.LookPath("valgrind"); err != nil {
		fmt.Printf("Not measured, %s: %v.\n", b.verdict(false), err)
		return nil
	}
	c := &callgrind{bench: b, output: filepath.Join(b.TempDir(), "counts")}
	c.server = redistest.StartUnder(b, []string{"valgrind", "--tool=callgrind", "--callgrind-out-file=" + c.output}, "--hz", "1", "--dynamic-hz", "no")
	return c
}

func instructions(b *bench) {
	c := b.startCallgrind()
	if c == nil {
		return
	}
	defer c.server.Kill()

	fmt.Println("| | alone | ratio | target | in a batch | its size | ratio to ulule/limiter | target |\n|---|--:|--:|---|--:|--:|--:|---|")
	ofPeers := map[string]float64{}
	for _, each := range baselines {
		ofPeers[each.name], _ = c.count(each, 1, 3)
		fmt.Printf("| %s | %s | | | | | | |\n", each.name, short(ofPeers[each.name]))
	}
	for _, each := range b.chosen(mainTypes, []contender{slowBucket()}, otherTypes) {
		alone, _ := c.count(each, 1, 3)
		batched, size := c.count(each, 300, 10)
		fmt.Printf("| %s | %s ", each.name, short(alone))
		ratio := batched / ofPeers["ulule/limiter"]
		if target, found := instructionTargets[each.name]; found {
			toPeer := alone / ofPeers[target.peer]
			fmt.Printf("| %.2fx %s | %vx, %s | %s | %.0f | %.2fx | %vx, %s |\n", toPeer, target.peer, target.alone,
				b.verdict(toPeer <= target.alone), short(batched), size, ratio, target.batched, b.verdict(ratio <= target.batched))
		} else {
			fmt.Printf("| | | %s | %.0f | %.2fx | |\n", short(batched), size, ratio)
		}
	}
}

// count returns the instructions for one decision, and the decisions in one run of a script. The
// clients are regulars: weir has their counts of this period and of the one before.
func (c *callgrind) count(who contender, callers int, callsForEachKey int64) (instructions, batch float64) {
	c.server.Do("flushall")
	c.server.Do("script", "flush", "sync") // Lua's garbage collector visits every script that is loaded.
	p, keys := roomy, workload.ClientKeys(400)
	p.timeout = time.Minute
	earlier := c.server.Client()
	redistest.FollowClock(earlier, func() time.Time { return time.Now().Add(-p.per) })
	decide, done := who.setUp(c.bench, earlier, p)
	c.must(spend(decide, callers, keys, 1))
	done()
	decide, done = who.setUp(c.bench, c.server.Client(), p)
	defer done()
	c.must(spend(decide, callers, keys, 1))

	// A turn in which keys need a new TTL, as at the end of a minute, is left out by the median.
	var counts, batches []float64
	decisions := float64(len(keys)) * float64(callsForEachKey)
	for range 3 {
		c.server.Do("config", "resetstat")
		c.control("--zero")
		c.must(spend(decide, callers, keys, callsForEachKey))
		c.control("--dump")
		c.dumps++
		dump, err := os.ReadFile(fmt.Sprintf("%s.%d", c.output, c.dumps))
		c.must(err)
		counts = append(counts, c.numberAfter("summary: ", string(dump))/decisions)
		batches = append(batches, decisions/c.numberAfter("cmdstat_evalsha:calls=", c.server.Do("info", "commandstats")))
	}
	return median(counts), median(batches)
}

func (c *callgrind) control(command string) {
	_, err := outputOf("callgrind_control", command, strconv.Itoa(c.server.PID()))
	c.must(err)
}

func (c *callgrind) numberAfter(label, text string) float64 {
	match := regexp.MustCompile(label + `(\d+)`).FindStringSubmatch(text)
	if match == nil {
		c.Fatalf("found no %q", label)
	}
	number, err := strconv.ParseFloat(match[1], 64)
	c.must(err)
	return number
}
