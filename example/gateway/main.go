// Command gateway forwards OpenAI-style chat completions, and charges each account for their tokens.
// GATEWAY_KEYS lists the clients' keys, as "alice=KEY,bob=KEY". UPSTREAM_KEY is the upstream's key.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/example/gateway/chat"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	addr := flag.String("addr", "127.0.0.1:8080", "`address` to listen on")
	redisURL := flag.String("redis", "redis://127.0.0.1:6379", "`URL` of Redis")
	upstream := flag.String("upstream", "", "`URL` of the upstream, without /v1 (required)")
	tokens := flag.Int64("tokens", 1_000_000, "tokens a day for each account")
	parallel := flag.Int64("parallel", 4, "calls at once for each account")
	flag.Parse()

	accounts, err := parseKeys(os.Getenv("GATEWAY_KEYS"))
	if err != nil {
		return err
	}
	redisOptions, err := redis.ParseURL(*redisURL)
	if err != nil {
		return errors.New("-redis must be a URL such as redis://127.0.0.1:6379") // err could show a password.
	}
	rdb := redis.NewClient(redisOptions)
	defer func() { _ = rdb.Close() }()
	limiter, err := core.New(rdb, core.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, limiter.Close()) }()
	handler, err := chat.New(limiter, chat.Options{
		Upstream: *upstream, UpstreamKey: os.Getenv("UPSTREAM_KEY"), Accounts: accounts,
		Budget: core.TokenBucket{Rate: *tokens, Per: 24 * time.Hour}, Parallel: *parallel,
	})
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		return err
	}
	log.Printf("serving on http://%s", listener.Addr())
	return serve(ctx, listener, handler, 30*time.Second)
}

// parseKeys returns the account of each key in a list such as "alice=KEY,bob=KEY".
func parseKeys(list string) (map[string]string, error) {
	accounts := map[string]string{}
	for entry := range strings.SplitSeq(list, ",") {
		account, key, _ := strings.Cut(entry, "=")
		account, key = strings.TrimSpace(account), strings.TrimSpace(key)
		if account == "" || key == "" || accounts[key] != "" {
			return nil, errors.New("GATEWAY_KEYS must be like alice=KEY,bob=KEY, with no key twice")
		}
		accounts[key] = account
	}
	return accounts, nil
}

// serve runs until ctx ends, and cuts off the calls that outlast the grace period.
// It returns only when every handler has, because a closed limiter settles nothing.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, grace time.Duration) error {
	var open sync.WaitGroup
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		WriteTimeout: chat.MaxDuration + time.Minute, // It covers a whole stream, not one write.
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				open.Add(1)
			case http.StateClosed, http.StateHijacked:
				open.Done()
			}
		},
	}
	defer open.Wait()
	defer func() { _ = server.Close() }()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	deadline, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	return server.Shutdown(deadline)
}
