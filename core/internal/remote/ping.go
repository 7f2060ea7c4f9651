package remote

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// pingPatience is how many timeouts a ping may spend on opening a connection.
	pingPatience = 8
	// A client can route a key, but cannot name a key for a server. This many tags
	// miss one server of a hundred about once in 30,000 layouts.
	tagsToFindEveryServer = 1500
	// Shards behind one address cannot be told apart, so each tag is pinged.
	tagsBehindOneAddress = 32
)

var pingKind = counter.Kind{Type: "ping", Code: 'p', Storage: counter.InRecord}

// pingLimit tells lua/limits/ping.lua which commands to try besides those for records.
type pingLimit struct {
	counter.Limit     // A ping has no arithmetic.
	Lists, SortedSets bool
}

func (l pingLimit) Terms(int64) counter.Terms {
	return counter.Terms{counter.Flag(l.Lists), counter.Flag(l.SortedSets)}
}

var everyCommand = pingLimit{Lists: true, SortedSets: true}

func pingItem(name string, slot counter.Digest, also pingLimit) counter.Item {
	return counter.Item{Name: name, ID: counter.ID{Client: slot}, Limit: also, Shape: counter.Shape{Kind: &pingKind}}
}

// ping submits a write to n, whatever its breaker says, in the slot of a client's digest.
func (s *Store) ping(n *node, slot counter.Digest, also pingLimit, patience time.Duration) *job {
	began := time.Now()
	h := handling{began: began, until: began.Add(s.longestPing()), node: n, patience: patience, alone: true, insists: true}
	return s.submit(s.newJob(counter.OpPing, h).with(new(pingItem("ping", slot, also))))
}

// pingForUser does not wait for a connection to a node that is known to be down. Its
// probe does that, and a health check wants its answer soon.
func (s *Store) pingForUser(n *node, tag counter.Digest) *job {
	if n.breaker.Err() != nil {
		return s.ping(n, tag, everyCommand, 0)
	}
	return s.ping(n, tag, everyCommand, pingPatience*s.Timeout)
}

// longestPing is how long a ping is waited for, however short MaxWait is.
func (s *Store) longestPing() time.Duration { return max(s.MaxWait, 2*pingPatience*s.Timeout) }

// Ping runs the script, with a write, on every server that the client knows of. It
// also names the fix for a set-up that is wrong.
func (s *Store) Ping(ctx context.Context) error {
	if !s.router.Loaded() {
		if _, err := s.await(ctx, s.pingForUser(s.nodes.fallback, counter.DigestOf("0"))); err != nil {
			return err
		}
	}
	wasSharded := s.router.Sharded()
	if err := s.pingEach(ctx); err != nil {
		return err
	}
	// The client does not interrupt a read, so the check runs on a goroutine of its own.
	checking, cancel := context.WithTimeoutCause(ctx, s.longestPing(), s.errTimeout)
	defer cancel()
	checked := make(chan error, 1)
	s.Go(func() { checked <- s.findKeysThatHold(checking) })
	select {
	case <-checking.Done():
		return context.Cause(checking)
	case err := <-checked:
		switch {
		case err != nil:
			return err
		case s.tagsIgnored.Load():
			return errTagsIgnored
		case s.router.Sharded() != wasSharded:
			return s.pingEach(ctx)
		}
		return nil
	}
}

func (s *Store) pingEach(ctx context.Context) error {
	tags := 1
	if s.router.SeesServers() {
		tags = tagsToFindEveryServer
	} else if s.router.Sharded() {
		tags = tagsBehindOneAddress
	}
	var jobs []*job
	pinged, now := map[*node]bool{}, time.Now()
	for i := range tags {
		tag := counter.DigestOf(strconv.Itoa(i))
		if n := s.nodeFor(tag, now); !pinged[n] || !s.router.SeesServers() {
			jobs, pinged[n] = append(jobs, s.pingForUser(n, tag)), true
		}
	}
	for _, j := range jobs {
		if _, err := s.await(ctx, j); err != nil {
			return fmt.Errorf("%s: %w", j.node.Addr, err)
		}
	}
	for n := range pinged {
		n.breaker.Recover()
	}
	return nil
}
