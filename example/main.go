// Command example serves a small API with per-IP limits, plans, quotas, a metered
// stream and login protection. Read rules.go first. With no flags it counts in an embedded Redis.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9/logging"

	"github.com/weir/weir/core"
	"github.com/weir/weir/keyfunc"
)

const usage = `Serving on $URL. Try:

  # 5 a minute for each address
  for i in 1 2 3 4 5 6; do curl -si $URL/hello | grep -i -e ^HTTP -e remaining -e retry-after; done
  # 10 in 10 minutes, then a lock of 10 minutes
  for i in $(seq 11); do curl -X POST $URL/shops/acme/domains; done
  # only failed logins count; the password is "secret"
  for i in $(seq 11); do curl $URL/login -d '{"user":"alice","password":"guess"}'; done
  curl -X DELETE -H 'Authorization: Bearer support-token' $URL/support/locks/alice
  # alice is on the free plan, bob on pro; an export costs 20, unless it fails (?fail)
  curl -X POST -H 'Authorization: Bearer alice-token' $URL/export
  # a stream pays for its tokens; the log gets a notice at 800 of 1,000, and it stops in debt
  curl -N -H 'Authorization: Bearer alice-token' "$URL/stream?tokens=2000"
  # the month day by day; after its included units an account spends packs, and pro then overage
  curl -X POST -H 'Authorization: Bearer support-token' $URL/support/packs/alice/payment-1
  curl -H 'Authorization: Bearer alice-token' $URL/quota
  curl -X POST -H 'Authorization: Bearer support-token' $URL/support/upgrades/alice
  curl -X POST -H 'Authorization: Bearer support-token' $URL/support/blocks/alice
  # a worker paces these calls to a partner
  curl -X POST -H 'Authorization: Bearer bob-token' $URL/sync
  curl $URL/metrics
  # 20 unknown paths in a minute earn a ban of a minute, and each further ban is twice as long
  for i in $(seq 21); do curl $URL/wp-admin/$i; done

Once those have used its rules, change its limits while it runs:

  $WEIR rules
  $WEIR top
  $WEIR usage --rule quota
  $WEIR show 127.0.0.1
  $WEIR set --everyone --rule hello --percent 200
  $WEIR grant alice 5000 --rule quota
  $WEIR block 127.0.0.0/24 --for 1m

`

type config struct {
	addr, framework, redis, topology, trustedProxies, policy string
	sharded                                                  bool
}

func main() {
	var c config
	flag.StringVar(&c.addr, "addr", "127.0.0.1:8080", "`address` to listen on")
	flag.StringVar(&c.framework, "framework", "nethttp", "nethttp, gin, echo (v4) or echo5")
	flag.StringVar(&c.redis, "redis", "", "`URL` of Redis, such as redis://127.0.0.1:6379; the default is an embedded one")
	flag.StringVar(&c.topology, "topology", "single", "single, cluster, sentinel (add ?master_name=NAME to the URL) or ring (URLs between commas)")
	flag.BoolVar(&c.sharded, "sharded", false, "the one address in -redis hides several shards, as a proxy or a managed service can")
	flag.StringVar(&c.trustedProxies, "trusted-proxies", "", "`addresses` or ranges whose X-Forwarded-For is believed, between commas")
	flag.StringVar(&c.policy, "policy", "", "take the rules from this `file`, such as example/policy.yaml, and follow its changes")
	if flag.Parse(); flag.NArg() > 0 {
		log.Fatal("this command takes only flags; see -help")
	}
	logging.Disable() // go-redis logs each failed dial; weir logs an outage once

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, c, os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// run serves until ctx ends.
func run(ctx context.Context, c config, out io.Writer) (err error) {
	mount := frameworks[strings.NewReplacer(" ", "", "/", "").Replace(strings.ToLower(c.framework))]
	if mount == nil {
		return errors.New("-framework must be nethttp, gin, echo or echo5")
	}
	if c.policy != "" && c.trustedProxies != "" {
		return errors.New("with -policy, set trusted_proxies in the file instead of -trusted-proxies")
	}
	byIP, err := keyfunc.NewIP(keyfunc.IPOptions{TrustedProxies: strings.Split(c.trustedProxies, ",")})
	if err != nil {
		return err
	}
	opts := core.Options{DenyCache: 250 * time.Millisecond, Sharded: c.sharded, Live: true, ShowKeys: []string{"hello", "anonymous", "rate", "quota", "prepaid", "overage"}}
	// A URL of the user's own can hold a password, so it is not printed.
	weir := "go run ./cmd/weir --redis URL"
	if c.topology = strings.ToLower(strings.TrimSpace(c.topology)); c.redis == "" {
		if c.topology != "single" {
			return errors.New("-topology needs -redis")
		}
		mini, err := miniredis.Run()
		if err != nil {
			return err
		}
		defer mini.Close()
		go expireKeys(ctx, mini)
		c.redis, opts.Timeout = mini.Addr(), 5*time.Second // its Lua is slow
		weir = "go run ./cmd/weir --redis redis://" + mini.Addr()
	} else if c.topology != "single" {
		weir += " --topology " + c.topology
	}
	rdb, err := connect(c.redis, c.topology)
	if err != nil {
		return err
	}
	defer func() { _ = rdb.Close() }()
	a, err := newAPI(rdb, opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.limiter.Close()) }() // Close fails if units could not be written back.
	if err := a.limiter.Ping(ctx); err != nil {
		_, _ = fmt.Fprintf(out, "Counting in this process until Redis answers (%v).\n", err)
	}
	rules, err := a.ruleSet(ctx, c.policy, byIP)
	if err != nil {
		return err
	}
	welcome := usage
	if c.policy != "" {
		welcome = policyUsage
	}
	go a.work(ctx)
	return serve(ctx, c.addr, authenticate(mount(a, rules)), strings.ReplaceAll(welcome, "$WEIR", weir), out)
}

func serve(ctx context.Context, addr string, handler http.Handler, welcome string, out io.Writer) error {
	listener, err := net.Listen("tcp", strings.TrimSpace(addr))
	if err != nil {
		return err
	}
	_, _ = io.WriteString(out, strings.ReplaceAll(welcome, "$URL", "http://"+listener.Addr().String()))
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}
