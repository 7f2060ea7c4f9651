package remote

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
)

// worker turns batches into scripts, sends them and answers their calls.
type worker struct {
	node    *node
	flight  flight
	ctx     context.Context // outlives flights until the watchdog cancels one
	encoder encoder
	scripts []script
	groups  map[group]int
	decoder decoder
}

// group is what the calls of one script have in common.
type group struct {
	op  counter.Op
	tag tag
}

// prepare gives the next flight a live context. The node is locked.
func (w *worker) prepare() {
	if w.ctx == nil || w.ctx.Err() != nil {
		w.ctx, w.flight.cancel = context.WithCancel(context.Background())
	}
}

func (w *worker) fly() {
	n, calls := w.node, w.flight.calls
	if topology := &n.store.topology; !topology.known() {
		err := topology.load(w.ctx, calls[0].keys[0])
		if err == nil {
			err = errAgain
		}
		w.answer(calls, err, w.land())
		return
	}
	w.group()
	w.send()
	counted := w.land()
	for i := range w.scripts {
		now, err := w.decoder.decode(&w.scripts[i])
		if err == nil && i == 0 {
			n.skew.Store(now - time.Now().UnixMicro())
		}
		counted = w.answer(w.scripts[i].calls, err, counted)
	}
}

// land takes the flight from the watchdog, and reports whether that has already
// counted it as a failure.
func (w *worker) land() bool {
	w.node.mu.Lock()
	defer w.node.mu.Unlock()
	w.node.land(&w.flight)
	return w.flight.late
}

// group sorts the flight's calls into scripts, and encodes them.
func (w *worker) group() {
	if w.groups == nil {
		w.groups = make(map[group]int)
	}
	clear(w.groups)
	w.scripts = w.scripts[:0]
	last, index := group{}, 0
	for _, c := range w.flight.calls {
		g := group{op: c.op}
		if w.node.store.topology.sharded {
			g.tag = c.tag
		}
		if c.alone {
			last, index = group{}, w.addScript()
		} else if g != last {
			var found bool
			if index, found = w.groups[g]; !found {
				index = w.addScript()
				w.groups[g] = index
			}
			last = g
		}
		w.scripts[index].calls = append(w.scripts[index].calls, c)
	}
	now := w.node.redisNow()
	for i := range w.scripts {
		w.encoder.encode(w.ctx, &w.scripts[i], now)
	}
}

// addScript appends an empty script, reusing an old one's memory, and returns its index.
func (w *worker) addScript() int {
	index := len(w.scripts)
	if index == cap(w.scripts) {
		w.scripts = append(w.scripts, script{})
	}
	w.scripts = w.scripts[:index+1]
	w.scripts[index].calls = w.scripts[index].calls[:0]
	return index
}

// send runs the scripts. Each command keeps its own error.
func (w *worker) send() {
	rdb := w.node.store.rdb
	if len(w.scripts) == 1 {
		s := &w.scripts[0]
		if uncached(rdb.Process(w.ctx, s.cmd)) {
			s.renew(w.ctx, true)
			_ = rdb.Process(w.ctx, s.cmd)
		}
		return
	}
	// After NOSCRIPT, the first script carries the source for those behind it.
	// If some are still refused they are on other servers, and each carries it.
	for round := range 3 {
		pipe := rdb.Pipeline()
		for i := range w.scripts {
			s := &w.scripts[i]
			if round > 0 {
				if !uncached(s.cmd.Err()) {
					continue
				}
				s.renew(w.ctx, round == 2 || pipe.Len() == 0)
			}
			_ = pipe.Process(w.ctx, s.cmd)
		}
		if _, err := pipe.Exec(w.ctx); err == nil {
			return
		}
	}
}

func uncached(err error) bool { return err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") }

// answer wakes the callers of one script. It takes and returns whether the
// flight has been counted as a failure.
func (w *worker) answer(calls []*call, err error, counted bool) bool {
	if err != nil && !transient(err) {
		w.node.breaker.suspect(calls)
		if !counted {
			w.node.fail(err, calls[0].failure())
		}
		counted = true
	}
	for _, c := range calls {
		result := err
		if err == nil && c.stale {
			result = errAgain
		}
		if !c.finish(answered, result) && err == nil {
			w.node.store.giveBackOrphans(c)
		}
	}
	return counted
}
