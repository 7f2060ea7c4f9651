package redistest

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// MasterName is the name under which a [Sentinel] knows its primary.
const MasterName = "main"

// Sentinel is a primary, its replica and one sentinel that watches them.
type Sentinel struct {
	Primary, Replica, Watcher *Server
}

// StartReplica starts a read-only replica of s, and waits until it is in step.
func (s *Server) StartReplica() *Server {
	s.t.Helper()
	host, port, _ := net.SplitHostPort(s.Addr)
	replica := Start(s.t, "--replicaof", host, port)
	replica.awaitSync()
	return replica
}

func (s *Server) awaitSync() {
	s.t.Helper()
	Eventually(s.t, "the replica is in step", func() bool { return s.Info("master_link_status") == "up" })
}

// AwaitReplication waits until a replica has all that s has now.
func (s *Server) AwaitReplication() {
	s.t.Helper()
	written, _ := strconv.Atoi(s.Info("master_repl_offset"))
	Eventually(s.t, "the replica catches up", func() bool {
		_, rest, _ := strings.Cut(s.Info("slave0"), "offset=")
		offset, _, _ := strings.Cut(rest, ",")
		copied, _ := strconv.Atoi(offset)
		return copied >= written
	})
}

// StartSentinel starts the three, and waits until a failover is possible.
func StartSentinel(t TB) *Sentinel {
	t.Helper()
	s := &Sentinel{Primary: Start(t)}
	s.Replica = s.Primary.StartReplica()
	config := fmt.Sprintf("sentinel monitor %[1]s %[2]s 1\nsentinel down-after-milliseconds %[1]s 1000\n",
		MasterName, strings.Replace(s.Primary.Addr, ":", " ", 1))
	s.Watcher = start(t, nil, func() int { return FreePort(t) }, config, []string{"--sentinel"})

	watcher := redis.NewSentinelClient(&redis.Options{Addr: s.Watcher.Addr})
	defer func() { _ = watcher.Close() }()
	Eventually(t, "the sentinel knows the replica", func() bool {
		replicas := watcher.Replicas(context.Background(), MasterName).Val()
		return len(replicas) == 1 && replicas[0]["master-link-status"] == "ok"
	})
	return s
}

// Client returns a client with go-redis's default options.
func (s *Sentinel) Client() *redis.Client {
	return Closing(s.Primary.t, redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: MasterName, SentinelAddrs: []string{s.Watcher.Addr},
	}))
}
