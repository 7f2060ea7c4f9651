package live

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// pollPause gets a change obeyed within two seconds, for about one command a second.
	pollPause = 900 * time.Millisecond
	// ringPatience keeps one frozen shard from using up those two seconds.
	ringPatience = 700 * time.Millisecond
	purgePause   = time.Minute
)

// Config is the limiter's options of the same names.
type Config struct {
	Prefix   string
	ShowKeys []string
	MaxWait  time.Duration
	Logger   *slog.Logger
}

// Service follows the overrides, and publishes this process's rules and denials.
type Service struct {
	Config
	rdb     redis.UniversalClient
	mirror  *Mirror
	catalog catalog
	top     top
	process string

	// tried is closed when the first load has ended, well or not. wasTried says so more cheaply.
	tried    chan struct{}
	wasTried atomic.Bool
	refusals refusals
	stop     context.CancelFunc
	running  sync.WaitGroup
}

// Start returns a service that runs until Close.
func Start(rdb redis.UniversalClient, cfg Config) *Service {
	patience := max(cfg.MaxWait, 2*time.Second)
	if IsRing(rdb) {
		patience = ringPatience
	}
	s := &Service{Config: cfg, rdb: rdb, process: rand.Text(), tried: make(chan struct{})}
	s.mirror = NewMirror(rdb, Keys(cfg.Prefix), patience, cfg.Logger)
	s.mirror.dropsReasons = true
	s.catalog.take(time.Now())
	s.top.take(time.Now())
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.running.Go(func() { s.follow(ctx) })
	s.running.Go(func() { s.publish(ctx) })
	return s
}

// Close stops the service.
func (s *Service) Close() {
	s.stop()
	s.running.Wait()
}

// Ping returns when all the overrides are loaded, or says why they cannot be.
func (s *Service) Ping(ctx context.Context) error {
	if _, err := Within(ctx, func() (struct{}, error) { return struct{}{}, s.mirror.Sync(ctx) }); err != nil {
		return fmt.Errorf("the overrides for Options.Live cannot be read: %w", err)
	}
	return nil
}

// awaitFirstLoad holds up a new process's decisions, which would otherwise let blocked clients in.
func (s *Service) awaitFirstLoad(ctx context.Context) {
	if s.wasTried.Load() {
		return
	}
	longest := s.MaxWait
	if deadline, ok := ctx.Deadline(); ok {
		longest = min(longest, time.Until(deadline)/2) // The decision itself needs time too.
	}
	select {
	case <-s.tried:
	case <-time.After(longest):
	case <-ctx.Done():
	}
}

func (s *Service) follow(ctx context.Context) {
	s.report("read", s.mirror.Sync(ctx))
	s.wasTried.Store(true)
	close(s.tried)
	polls, purges := time.Tick(pollPause), time.Tick(purgePause)
	for {
		select {
		case <-polls:
			s.report("read", s.mirror.Poll(ctx))
		case now := <-purges:
			s.mirror.Purge(now.UnixMicro())
		case <-ctx.Done():
			return
		}
	}
}

// publish sends nothing while the limiter is idle. What fails is not kept: a rule in use is
// sent again soon, and so is a list that still grows.
func (s *Service) publish(ctx context.Context) {
	for first, ticks := true, time.Tick(pollPause); ; first = false {
		now := time.Now()
		listings := s.catalog.take(now)
		if names := RingNames(s.rdb); names != nil && (first || len(listings) > 0) {
			listings = append(listings, Listing{Ring: names})
		}
		if servers, _ := Servers(s.rdb); len(listings) > 0 {
			for _, server := range servers {
				s.send(ctx, "rules", func(ctx context.Context) error { return publishRules(ctx, server, s.mirror.keys, listings, now) })
			}
		}
		if minute, tallies := s.top.take(now); tallies != nil {
			s.send(ctx, "top", func(ctx context.Context) error {
				return publishTop(ctx, s.rdb, s.mirror.keys.Top(minute), s.process, tallies)
			})
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) send(ctx context.Context, job string, run func(context.Context) error) {
	_, err := ask(ctx, s.mirror, func(ctx context.Context) (struct{}, error) { return struct{}{}, run(ctx) })
	s.report(job, err)
}

// report logs one line when Redis starts to refuse any of the service's jobs. It leaves
// outages to the Redis store, which logs those.
func (s *Service) report(job string, err error) {
	if err == nil {
		s.refusals.remove(job)
		return
	}
	if IsRefusal(err) && s.refusals.add(job) {
		s.Logger.Warn("weir: Redis refuses a command that Options.Live needs; limits still apply, but live control does not work", "cause", err)
	}
}

// IsRefusal reports whether Redis is up, but does not let live control run a command.
func IsRefusal(err error) bool {
	return slices.ContainsFunc([]string{"NOPERM", "can't run this command", "ACL failure", "WRONGTYPE", "unknown command"}, func(text string) bool {
		return strings.Contains(err.Error(), text)
	})
}

// refusals is the set of jobs that Redis is refusing.
type refusals struct {
	mu   sync.Mutex
	jobs []string
}

// add reports whether the set was empty.
func (r *refusals) add(job string) (first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if first = len(r.jobs) == 0; !slices.Contains(r.jobs, job) {
		r.jobs = append(r.jobs, job)
	}
	return first
}

func (r *refusals) remove(job string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.jobs = slices.DeleteFunc(r.jobs, func(other string) bool { return other == job })
}
