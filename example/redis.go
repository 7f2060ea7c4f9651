package main

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

// errBadURL stands in for go-redis's errors, which quote the URL with its password.
var errBadURL = errors.New("-redis is not a URL such as redis://user:password@host:6379/0; percent-encode any / ? # or , in the password")

// connect returns a client for the -redis and -topology flags.
func connect(rawURL, topology string) (redis.UniversalClient, error) {
	switch topology {
	case "single":
		return open(rawURL, redis.ParseURL, redis.NewClient)
	case "cluster":
		return open(rawURL, redis.ParseClusterURL, redis.NewClusterClient)
	case "sentinel":
		return open(rawURL, redis.ParseFailoverURL, redis.NewFailoverClient)
	case "ring":
		return connectRing(strings.Split(rawURL, ","))
	}
	return nil, errors.New("-topology must be single, cluster, sentinel or ring")
}

func open[O any, C redis.UniversalClient](rawURL string, parser func(string) (O, error), newClient func(O) C) (redis.UniversalClient, error) {
	opts, err := parse(rawURL, parser)
	if err != nil {
		return nil, err
	}
	return newClient(opts), nil
}

func connectRing(rawURLs []string) (redis.UniversalClient, error) {
	addrs, shards := map[string]string{}, map[string]*redis.Options{}
	for _, rawURL := range rawURLs {
		opts, err := parse(rawURL, redis.ParseURL)
		if err != nil {
			return nil, err
		}
		addrs[opts.Addr], shards[opts.Addr] = opts.Addr, opts
	}
	return redis.NewRing(&redis.RingOptions{
		Addrs: addrs, NewClient: func(shard *redis.Options) *redis.Client { return redis.NewClient(shards[shard.Addr]) },
	}), nil
}

func parse[O any](rawURL string, parser func(string) (O, error)) (opts O, err error) {
	if rawURL = strings.TrimSpace(rawURL); !strings.Contains(rawURL, "://") {
		rawURL = "redis://" + rawURL
	}
	// An unescaped password can end up in the address, which logs show.
	if u, err := url.Parse(rawURL); err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return opts, errBadURL
	}
	if opts, err = parser(rawURL); err != nil {
		return opts, errBadURL
	}
	return opts, nil
}

// expireKeys stands in for time, without which miniredis keeps every key.
func expireKeys(ctx context.Context, mini *miniredis.Miniredis) {
	for ticks := time.Tick(time.Second); ; mini.FastForward(time.Second) {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}
