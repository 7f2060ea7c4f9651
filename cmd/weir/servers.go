package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// serverInfo is the fields of one server's INFO, and its setting "save". What the server refused to tell is missing.
type serverInfo map[string]string

// serverInfo asks every primary, and returns the answers by address.
func (c *connection) serverInfo(ctx context.Context) map[string]serverInfo {
	servers, _ := promptly(ctx, func() (map[string]serverInfo, error) { // Silence shows as unknown.
		var mu sync.Mutex
		servers := map[string]serverInfo{}
		ask := func(ctx context.Context, server *redis.Client) error {
			info := readInfo(ctx, server)
			mu.Lock()
			defer mu.Unlock()
			servers[server.Options().Addr] = info
			return nil
		}
		switch rdb := c.rdb.(type) {
		case *redis.ClusterClient:
			return servers, rdb.ForEachMaster(ctx, ask)
		case *redis.Ring:
			return servers, rdb.ForEachShard(ctx, ask)
		case *redis.Client:
			return servers, ask(ctx, rdb)
		default:
			return nil, nil
		}
	})
	return servers
}

func readInfo(ctx context.Context, server *redis.Client) serverInfo {
	info := serverInfo{}
	for line := range strings.Lines(server.Info(ctx).Val()) {
		if field, value, found := strings.Cut(strings.TrimSpace(line), ":"); found {
			info[field] = value
		}
	}
	maps.Copy(info, server.ConfigGet(ctx, "save").Val())
	return info
}

// worst returns the most serious of the servers' findings.
func worst(name string, servers map[string]serverInfo, judge func(serverInfo) finding) finding {
	seriousness := func(f finding) int {
		return slices.Index([]string{stateOK, stateUnknown, stateWarning, stateFault}, f.State)
	}
	result := judge(nil)
	for i, addr := range slices.Sorted(maps.Keys(servers)) {
		if f := judge(servers[addr]); i == 0 || seriousness(f) > seriousness(result) {
			if result = f; len(servers) > 1 && f.State != stateOK {
				result.Detail += ", on " + addr
			}
		}
	}
	result.Name = name
	return result
}

var untold = finding{State: stateUnknown, Detail: "INFO is refused, or does not say"}

func judgeVersion(info serverInfo) finding {
	var major, minor int
	if version := info["valkey_version"]; version != "" {
		return finding{State: stateOK, Detail: "Valkey " + version}
	} else if _, err := fmt.Sscanf(info["redis_version"], "%d.%d", &major, &minor); err != nil {
		return untold
	}
	f := finding{State: stateOK, Detail: "Redis " + info["redis_version"]}
	if cmp.Or(major-6, minor-2) < 0 {
		f.State, f.Fix = stateFault, "upgrade to Redis 6.2 or later"
	}
	return f
}

func judgeEviction(info serverInfo) finding {
	switch policy := info["maxmemory_policy"]; {
	case policy == "":
		return untold
	case policy == "noeviction":
		return finding{State: stateOK, Detail: policy}
	case info["maxmemory"] == "0":
		return finding{State: stateOK, Detail: policy + ", with no maxmemory"}
	default:
		return finding{State: stateWarning, Detail: policy + " can drop counters and overrides", Fix: "set maxmemory-policy to noeviction, or use a Redis that is not also a cache"}
	}
}

func judgePersistence(info serverInfo) finding {
	switch schedule, told := info["save"]; {
	case info["aof_enabled"] == "1":
		return finding{State: stateOK, Detail: "append-only file"}
	case schedule != "":
		return finding{State: stateOK, Detail: "snapshots; a crash loses what came after the last"}
	case !told:
		return finding{State: stateUnknown, Detail: "CONFIG is refused, or does not say"}
	default:
		return finding{State: stateWarning, Detail: "a restart loses counts and overrides", Fix: "set appendonly to yes"}
	}
}

// judgeKeeping says whether Redis keeps its data. To lose what people are invoiced from is a fault.
func (c *connection) judgeKeeping(ctx context.Context, servers map[string]serverInfo) []finding {
	findings := []finding{worst("eviction", servers, judgeEviction), worst("persistence", servers, judgePersistence)}
	holdsBills := sync.OnceValue(func() bool { return c.control.HoldsBills(ctx) })
	for i := range findings {
		if f := &findings[i]; f.State == stateWarning && holdsBills() {
			f.State, f.Detail = stateFault, f.Detail+"; a History or a Lifetime quota is kept here"
		}
	}
	return findings
}
