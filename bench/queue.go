package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

var hello = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })

func queues(b *bench) {
	b.server.Do("flushall")
	limiter, err := core.New(b.server.Client(), core.Options{})
	b.must(err)
	defer func() { b.must(limiter.Close()) }()
	b.must(limiter.Ping(context.Background()))

	fmt.Println("Target: of 50 requests at a bucket of 10 a second, Burst 1 and a Queue of 2 s, about 21 pass, evenly and in order, and the rest get 429 at once.")
	fmt.Println("\n| | passed | out of order | gaps in ms, least | most | last answer in ms | slowest 429 in ms | target |\n|---|--:|--:|--:|--:|--:|--:|---|")
	app := httptest.NewServer(nethttp.MustNew(limiter, nethttp.Options{Rules: []nethttp.Rule{
		{Name: "slow", Key: keyfunc.Global(), Limit: core.TokenBucket{Rate: 10, Per: time.Second, Burst: 1}, Queue: 2 * time.Second},
	}})(hello))
	defer app.Close()
	b.sendBurst("weir", app.URL)
	if url, stop := b.startNginx(); url != "" {
		b.sendBurst("nginx, limit_req with burst=20", url)
		stop()
	}
	b.timeHandOvers(limiter)
	fmt.Println("\nTarget: a flood of 100,000 requests stays within the caps and 100 MB, and leaves no goroutine once its clients have left.")
	fmt.Println("\n| counters | waiting | refused | heap in MB | stacks in MB | goroutines left | target |\n|--:|--:|--:|--:|--:|--:|---|")
	b.floodQueues(limiter, 1)
	b.floodQueues(limiter, 20)
}

// startNginx returns no URL, and says why, if there is no nginx.
func (b *bench) startNginx() (url string, stop func()) {
	program, err := exec.LookPath("nginx")
	if err != nil {
		fmt.Printf("| nginx | not measured: %v | | | | | | %s |\n", err, b.verdict(false))
		return "", nil
	}
	folder, addr := b.TempDir(), fmt.Sprint("127.0.0.1:", redistest.FreePort(b))
	config := `daemon off; master_process off; pid nginx.pid; events {}
		http { access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
		limit_req_zone $binary_remote_addr zone=all:1m rate=10r/s; limit_req_status 429;
		server { listen ` + addr + `; location = /ready { return 200; } location / { limit_req zone=all burst=20; empty_gif; } } }`
	b.must(os.WriteFile(filepath.Join(folder, "config"), []byte(config), 0o600))
	nginx := exec.Command(program, "-p", folder, "-c", "config", "-e", "stderr")
	b.must(nginx.Start())
	stop = sync.OnceFunc(func() { _, _ = nginx.Process.Kill(), nginx.Wait() })
	b.Cleanup(stop)
	redistest.Eventually(b, "nginx listens", func() bool { return statusOf("http://"+addr+"/ready") == http.StatusOK })
	return "http://" + addr, stop
}

// statusOf returns zero if a request fails.
func statusOf(url string) int {
	response, err := http.Get(url)
	if err != nil {
		return 0
	}
	_ = response.Body.Close()
	return response.StatusCode
}

// sendBurst sends its requests a millisecond apart, so that they have an order.
func (b *bench) sendBurst(name, url string) {
	var statuses [50]int
	var sent, answered [50]time.Duration
	var clients sync.WaitGroup
	began := time.Now()
	for i := range statuses {
		clients.Go(func() {
			sent[i] = time.Since(began)
			statuses[i] = statusOf(url)
			answered[i] = time.Since(began)
		})
		time.Sleep(time.Millisecond)
	}
	clients.Wait()
	var passed, gaps []time.Duration
	var slowestRefusal time.Duration
	for i, status := range statuses {
		switch status {
		case http.StatusOK:
			passed = append(passed, answered[i])
		case http.StatusTooManyRequests:
			slowestRefusal = max(slowestRefusal, answered[i]-sent[i])
		default:
			b.Fatalf("%s answered with the status %d", name, status)
		}
	}
	inTime, outOfOrder := slices.Sorted(slices.Values(passed)), 0
	for i := 1; i < len(passed); i++ {
		gaps = append(gaps, inTime[i]-inTime[i-1])
		if passed[i] < passed[i-1] {
			outOfOrder++
		}
	}
	if gaps == nil {
		b.Fatalf("%s passed %d requests", name, len(passed))
	}
	met := len(passed) >= 20 && len(passed) <= 22 && outOfOrder == 0 && slices.Min(gaps) > 90*time.Millisecond &&
		slices.Max(gaps) < 110*time.Millisecond && slowestRefusal < 50*time.Millisecond
	fmt.Printf("| %s | %d | %d | %s | %s | %s | %s | %s |\n", name, len(passed), outOfOrder, milliseconds(slices.Min(gaps)), milliseconds(slices.Max(gaps)),
		milliseconds(slices.Max(passed)), milliseconds(slowestRefusal), b.verdict(met))
}

// timeHandOvers measures from the start of a Release or a Settle to the end of the Wait that it frees.
func (b *bench) timeHandOvers(limiter *core.Limiter) {
	fmt.Println("\nTarget: a waiter passes within 10 ms of a release or a settlement in its process.\n\n| 200 times | median in ms | longest | target |\n|---|--:|--:|---|")
	ctx := context.Background()
	for _, each := range []struct {
		name  string
		limit core.Limit
		free  func(core.Decision) error
	}{
		{"Release", core.InFlight{Max: 1}, func(d core.Decision) error { return limiter.Release(ctx, d) }},
		{"Settle", core.Quota{Max: 1, Per: core.Month}, func(d core.Decision) error { _, err := limiter.Settle(ctx, d, "held", 0); return err }},
	} {
		check := core.Check{Name: "held", Key: "all", Limit: each.limit}
		held, err := limiter.Allow(ctx, check)
		b.must(err)
		var waits []time.Duration
		for range 200 {
			freed, holder := make(chan time.Time, 1), held
			time.AfterFunc(5*time.Millisecond, func() {
				freed <- time.Now()
				b.must(each.free(holder))
			})
			held, err = limiter.Wait(ctx, check)
			b.must(err)
			waits = append(waits, time.Since(<-freed))
		}
		b.must(each.free(held))
		fmt.Printf("| %s | %s | %s | %s |\n", each.name, milliseconds(median(waits)), milliseconds(slices.Max(waits)), b.verdict(slices.Max(waits) < 10*time.Millisecond))
	}
}

// floodQueues calls the middleware directly, since 10,000 connections would be the larger part of the memory.
func (b *bench) floodQueues(limiter *core.Limiter, keys int) {
	const requests = 100_000
	b.server.Do("flushall")
	handler := nethttp.MustNew(limiter, nethttp.Options{Rules: []nethttp.Rule{
		{Name: "flood", Key: keyfunc.Query("k"), Limit: core.TokenBucket{Rate: 1, Per: time.Minute}, Queue: 48 * time.Hour},
	}})(hello)
	inUse := func() (heap, stacks float64) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse) / 1e6, float64(stats.StackInuse) / 1e6
	}
	ctx, leave := context.WithCancel(context.Background())
	heapBefore, stacksBefore := inUse()
	goroutines := runtime.NumGoroutine()
	var answered, refused atomic.Int64
	var clients sync.WaitGroup
	for i := range requests {
		clients.Go(func() {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("/?k=", i%keys), nil))
			if answered.Add(1); w.Code == http.StatusTooManyRequests {
				refused.Add(1)
			}
		})
		if i%200 == 0 {
			time.Sleep(5 * time.Millisecond)
		}
	}
	time.Sleep(2 * time.Second)
	heap, stacks := inUse()
	waiting, heap, stacks := requests-answered.Load(), heap-heapBefore, stacks-stacksBefore
	leave()
	clients.Wait()
	time.Sleep(10 * time.Second) // The limiter's idle senders end.
	left := max(runtime.NumGoroutine()-goroutines, 0)
	met := waiting <= int64(min(1000*keys, 10_000)) && heap+stacks < 100 && left == 0
	fmt.Printf("| %d | %d | %d | %.0f | %.0f | %d | %s |\n", keys, waiting, refused.Load(), heap, stacks, left, b.verdict(met))
}
