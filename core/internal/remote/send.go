package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/remote/wire"
)

// send makes a flight's round trip, and answers its calls.
func (n *node) send(f *flight) {
	s := n.store
	tag := wire.HashTag(f.Calls[0].Job.client()) // It stands for every key of the flight's server.
	if err := n.prepare(f, tag); err != nil {
		n.turnBack(f, err)
		return
	}
	p := n.newPipeline(f.Calls)
	defer n.recyclePipeline(p)
	direct, mayWrite, done := n.directPipe(tag), f.MayWrite, func() {}
	if n.idleCheck != nil {
		mayWrite, done = n.idleCheck.clear(f, cmp.Or(direct, p.pipe), tag)
	}
	// A Ring may find the shard down, and choose another, at any moment before the write.
	p.exchange(f, direct, func() bool { return s.router.Away(tag) == nil && mayWrite() })
	done() // Its connection is back in the pool, and must not count as one more in use.

	landing := f.Land(isAnswer(p.runs[0].cmd.Err()))
	if landing.Recalled {
		return
	}
	counted := landing.Late // A flight is one failure, however many of its calls fail.
	for i := range p.runs {
		r := &p.runs[i]
		now, runErr := s.decode(p, r)
		if n.Detour != nil && isRedirect(runErr) {
			s.router.EndDetour(n.Detour)
			runErr = errAgain
		}
		// The run takes all of its turns at once, since the first job's caller may be back before the last is finished.
		turn := s.turns.Add(int64(len(r.jobs))) - int64(len(r.jobs))
		for _, j := range r.jobs {
			turn++
			err := runErr
			if err == nil {
				err = j.resultOf(now, turn)
			}
			if err != nil && redis.IsTryAgainError(err) {
				j.alone = true // Redis serves a script with one key even while its slot moves.
			} else if isFault(err) && j.Op != counter.OpAnnounce { // Limits work without the census.
				if n.suspect(j); !counted {
					n.fail(j, err)
				}
				counted = true
			}
			if !j.call.Finish(err) {
				n.hearLate(err)
			}
		}
	}
}

// directPipe returns a pipeline to the very server that holds a hash tag, or nil if the node's client is to find it.
func (n *node) directPipe(tag string) redis.Pipeliner {
	if direct := n.store.router.Direct(tag); direct != nil && n.Detour == nil {
		return direct.Pipeline()
	}
	return nil
}

// resultOf returns the result of a job whose run Redis answered at a time. If the
// script turned the job away, it notes how the next try must differ.
func (j *job) resultOf(now, turn int64) error {
	switch {
	case j.Err == nil:
		for i := range j.Outcomes {
			j.Outcomes[i].Turn = turn
		}
		return nil
	case errors.Is(j.Err, wire.ErrWrongPeriod):
		j.At = now
	case errors.Is(j.Err, wire.ErrOutOfBudget):
		j.costly = true
	case errors.Is(j.Err, wire.ErrKeyMoved):
		j.alone = true
	default:
		return j.Err
	}
	return errAgain
}

// exchange sends the runs in one pipeline. Each command keeps its own error.
//
// If Redis does not have the script, the first run goes again with the source, for
// the sake of those behind it. Any that are still refused are on other servers, and
// then each carries the source. A command is never reused: if its second reply were
// lost it would still say NOSCRIPT, and so be sent a third time.
func (p *pipeline) exchange(f *flight, direct redis.Pipeliner, mayWrite func() bool) {
	const byDigest, firstWithSource, allWithSource = 0, 1, 2
	ctx, guarded, runs := f.Context(), &guardedScript{digest, mayWrite}, p.runs
	redirected := func(r run) bool { return direct != nil && isRedirect(r.cmd.Err()) }
	for round := byDigest; ; round++ {
		pipe := cmp.Or(direct, p.pipe)
		for i := range runs {
			if r := &runs[i]; round == byDigest || isUncached(r) || isRedirect(r.cmd.Err()) {
				if round > byDigest {
					r.args = slices.Clone(r.args)
				}
				r.args[0], r.args[1] = "evalsha", guarded
				if round == allWithSource || round == firstWithSource && pipe.Len() == 0 {
					r.args[0], r.args[1] = "eval", &guardedScript{source, mayWrite}
				}
				r.cmd = command{redis.NewStringCmd(ctx, r.args...)}
				_ = pipe.Process(ctx, r.cmd)
			}
		}
		_, err := pipe.Exec(ctx)
		refused := err != nil && slices.ContainsFunc(runs, func(r run) bool { return isUncached(&r) || redirected(r) })
		if !refused || round == allWithSource || !mayWrite() {
			return
		}
		if slices.ContainsFunc(runs, redirected) {
			direct = nil // Only the Cluster client follows a redirection.
		}
		f.Heard()
		// A flight that is late goes on too, or a slow Redis would never get the script.
		ctx = context.WithoutCancel(ctx)
	}
}

func isUncached(r *run) bool { return redis.HasErrorPrefix(r.cmd.Err(), "NOSCRIPT") }

// decode reads a run's reply into its jobs and returns Redis's time, or says
// what went wrong in the user's terms.
func (s *Store) decode(p *pipeline, r *run) (now int64, err error) {
	reply, err := r.cmd.Result()
	if err != nil {
		return 0, s.explain(err, !p.sharded || r.jobs[0].spansClients())
	}
	if now, err = p.codec.Decode(&r.Run, reply); err == nil && r == &p.runs[0] {
		s.skew.Store(now - time.Now().UnixMicro())
	}
	return now, err
}

// explain handles the errors that come from a wrong set-up. mixed says that the
// script may have had keys with different tags.
func (s *Store) explain(err error, mixed bool) error {
	if _, moved := redis.IsMovedError(err); moved && !s.router.SeesServers() {
		return fmt.Errorf("the server is one node of a Cluster; use a Cluster client, from redis.NewClusterClient: %w", err)
	}
	if mixed && redis.HasErrorPrefix(err, "CROSSSLOT") {
		s.becomeSharded()
		return errCrossSlot
	}
	return err
}

func isRedirect(err error) bool {
	_, moved := redis.IsMovedError(err)
	_, asked := redis.IsAskError(err)
	return moved || asked
}

// isAnswer reports whether a command's result came from Redis, be it an error.
func isAnswer(err error) bool {
	_, fromRedis := errors.AsType[redis.Error](err)
	return err == nil || fromRedis
}

// isFault reports whether err ends a job, rather than sending it round again.
func isFault(err error) bool {
	return err != nil && !errors.Is(err, errCrossSlot) && !errors.Is(err, errAgain) && !isPassing(err)
}
