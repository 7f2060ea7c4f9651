// Command driver measures one turn of weir, and prints its figures as JSON. The bench
// builds it against two versions of weir, which one program could not hold together.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/bench/internal/workload"
	"github.com/weir/weir/core"
)

var (
	addr      = flag.String("redis", "", "the address of the bench's Redis")
	limitType = flag.String("type", "", "the type of limit, such as FixedWindow")
	units     = flag.Int64("max", 0, "the units that each key may spend in a period")
	per       = flag.Duration("per", 0, "the limit's period")
	callers   = flag.Int("callers", 0, "the number of callers")
	keys      = flag.Int("keys", 0, "the number of keys")
	length    = flag.Duration("time", 0, "the length of the turn")
)

func main() {
	flag.Parse()
	if *addr == "" || *units < 1 || *callers < 1 || *keys < 1 || *length <= 0 {
		log.Fatal("every flag is required; the bench sets them")
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	rdb := redis.NewClient(&redis.Options{Addr: *addr})
	defer func() { _ = rdb.Close() }()
	limiter, err := core.New(rdb, core.Options{})
	if err != nil {
		return err
	}
	defer func() { _ = limiter.Close() }()

	decide := workload.Weir(limiter, workload.Limit(*limitType, *units, *per))
	figures, err := workload.Load{Callers: *callers, Keys: workload.ClientKeys(*keys)}.Measure([]workload.Decide{decide}, *length, rdb)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(figures)
}
