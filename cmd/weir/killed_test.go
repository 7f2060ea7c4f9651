package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
	"github.com/weir/weir/nethttp"
)

const paidAPIVariable = "WEIR_TEST_PAID_API"

// servePaidAPI prints its URL, and serves until it is killed or its parent ends.
func servePaidAPI(t *testing.T, addr string) {
	limiter, err := core.New(redis.NewClient(&redis.Options{Addr: addr}), core.Options{Timeout: time.Minute})
	assert.OK(t, err)
	history := core.History{Days: 7}
	limit := nethttp.MustNew(limiter, nethttp.Options{Rules: []nethttp.Rule{
		{Name: "included", Key: keyfunc.Query("org"), Limit: core.Quota{Max: 100, Per: core.Month}, History: history},
		{Name: "overage", Key: keyfunc.Query("org"), Limit: core.Unlimited{}, History: history, OverflowOf: "included"},
	}})
	fmt.Println(httptest.NewServer(limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))).URL)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func startPaidAPI(t *testing.T, addr string) (url string, kill func()) {
	process := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	process.Env = append(os.Environ(), paidAPIVariable+"="+addr)
	_, err := process.StdinPipe()
	assert.OK(t, err)
	output, err := process.StdoutPipe()
	assert.OK(t, err)
	assert.OK(t, process.Start())
	url, err = bufio.NewReader(output).ReadString('\n')
	assert.OK(t, err)
	kill = sync.OnceFunc(func() { _, _ = process.Process.Kill(), process.Wait() })
	t.Cleanup(kill)
	return strings.TrimSpace(url), kill
}

func TestUsageHasEveryRequestThatAKilledProcessServed(t *testing.T) {
	if addr := os.Getenv(paidAPIVariable); addr != "" {
		servePaidAPI(t, addr)
		return
	}
	const kills, callersOfEach = 10, 4
	server := redistest.Start(t)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: callersOfEach}}
	defer client.CloseIdleConnections()
	var served, inFlight atomic.Int64
	// load runs callers on a new process. Each stops at its first failure, so it leaves at most one call in flight.
	load := func() (own *atomic.Int64, kill func()) {
		url, end := startPaidAPI(t, server.Addr)
		own = new(atomic.Int64)
		var callers sync.WaitGroup
		for org := range callersOfEach {
			callers.Go(func() {
				for {
					response, err := client.Get(fmt.Sprint(url, "/?org=", org))
					if err != nil {
						inFlight.Add(1)
						return
					}
					if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
						t.Errorf("got the status %d", response.StatusCode)
						return
					}
					served.Add(1)
					own.Add(1)
				}
			})
		}
		return own, func() { end(); callers.Wait() }
	}
	var others []func()
	for range 3 {
		_, kill := load()
		others = append(others, kill)
	}
	for range kills {
		own, kill := load()
		redistest.Eventually(t, "the process is under load", func() bool { return own.Load() >= 30 })
		kill()
	}
	for _, kill := range others {
		kill()
	}

	term, recorded := newTerminal(t, server.Addr), int64(0)
	for _, rule := range []string{"included", "overage"} {
		clients := term.usage("--from 2020-01-01 --rule " + rule).Clients
		assert.AtLeast(t, "clients of "+rule, len(clients), 1)
		for _, c := range clients {
			recorded += c.Units
		}
	}
	t.Logf("served %d, recorded %d, in flight %d", served.Load(), recorded, inFlight.Load())
	assert.AtLeast(t, "recorded", recorded, served.Load())
	assert.AtMost(t, "recorded", recorded, served.Load()+inFlight.Load())
}
