package main

import (
	"fmt"
	"log/slog"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/fleettest"
	"github.com/weir/weir/internal/testkit/redistest"
)

// fleetInAnOutage shows what fleets with default options admit while Redis is killed.
func fleetInAnOutage(b *bench) {
	stories := fleettest.Stories
	rows, met := make([]string, len(stories)), make([]bool, len(stories))
	for i := range met {
		met[i] = true
	}
	for _, lopsided := range []bool{false, true} {
		for _, size := range []int{2, 10, 50} {
			for i, passed := range b.tellStories(fleettest.Config{Size: size, Lopsided: lopsided}) {
				rows[i] += fmt.Sprintf(" %d |", passed)
				if size == 10 && !lopsided {
					met[i] = met[i] && stories[i].Least <= passed && passed <= stories[i].Most
				} else if i == 0 {
					met[i] = met[i] && 425 <= passed && passed <= 575
				}
			}
		}
	}
	fmt.Print("Target: the first row is within 15% of 500 in every column, and ten limiters that take turns are within the bounds.\n\n")
	fmt.Println("| a quota of 1,000 | 2 | 10 | 50 | 2, one has half | 10, one has half | 50, one has half | bounds | target |")
	fmt.Println("|---|" + strings.Repeat("--:|", 7) + "---|")
	for i, story := range stories {
		fmt.Printf("| %s |%s %d to %d | %s |\n", story.Name, rows[i], story.Least, story.Most, b.verdict(met[i]))
	}
}

func (b *bench) tellStories(cfg fleettest.Config) (passed []int) {
	server := redistest.Start(b)
	defer server.Kill()
	var clients []*redis.Client
	cfg.Connect = func() *core.Limiter {
		clients = append(clients, redis.NewClient(&redis.Options{Addr: server.Addr}))
		limiter, err := core.New(clients[len(clients)-1], core.Options{Logger: slog.New(slog.DiscardHandler)})
		b.must(err)
		return limiter
	}
	cfg.Revive, cfg.Kill = server.Restart, func() {
		server.Do("save")
		server.Kill()
	}
	f := fleettest.Start(b, cfg)
	for _, story := range fleettest.Stories {
		passed = append(passed, story.Tell(f))
	}
	f.Stop()
	for _, limiter := range f.Limiters {
		b.must(limiter.Close())
	}
	for _, client := range clients {
		_ = client.Close()
	}
	return passed
}
