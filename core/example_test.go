package core_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
)

func ExampleNew() {
	server, err := miniredis.Run() // in place of a real Redis
	if err != nil {
		log.Fatal(err)
	}
	addr := server.Addr()

	rdb := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: []string{addr}})
	limiter, err := core.New(rdb, core.Options{DenyCache: 250 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}

	d, err := limiter.Allow(context.Background(), core.Check{Name: "api", Key: "alice", Limit: core.SlidingLog{Max: 100, Per: time.Minute}})
	fmt.Println(d.Allowed, err, limiter.Close(), rdb.Close())
	server.Close()
	// Output: true <nil> <nil> <nil>
}

func ExampleLimiter_Allow() {
	limiter, err := core.NewLocal(core.Options{})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()

	for range 2 {
		d, err := limiter.Allow(ctx,
			core.Check{Name: "mails", Key: "alice", Limit: core.SlidingLog{Max: 100, Per: time.Hour}},
			core.Check{Name: "megabytes", Key: "alice", Limit: core.Quota{Max: 50, Per: core.Month}, Cost: 30},
		)
		if err != nil {
			log.Fatal(err)
		}
		mails, _ := d.Get("mails")
		fmt.Println(d.Allowed, d.Name, d.Remaining, mails.Remaining)
	}
	// Output:
	// true megabytes 20 99
	// false megabytes 20 99
}
