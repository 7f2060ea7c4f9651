package remote

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/remote/batch"
	"github.com/weir/weir/core/internal/remote/wire"
)

var (
	// errAgain sends a job back to its caller, not run, to be routed and sent again.
	errAgain = errors.New("the call must be sent again")
	// errCrossSlot sends a job back to be split by Key.
	errCrossSlot = errors.New("the call's keys are on different shards")
	// errOverloaded is no fault of Redis's, so the breaker never hears of it.
	errOverloaded = errors.New("overloaded: the call waited in this process until MaxWait or its context's deadline")
)

// newHandling starts an operation. Its caller waits until MaxWait, or less if that
// leaves it no time to use the outage policy's answer. The queue ends a wait sooner
// if Redis is to blame.
func (s *Store) newHandling(ctx context.Context) handling {
	began, longest := time.Now(), s.MaxWait
	if deadline, ok := ctx.Deadline(); ok {
		left := deadline.Sub(began)
		longest = min(longest, max(left-min(left/8, s.Timeout/2), s.Timeout))
	}
	return handling{began: began, until: began.Add(longest)}
}

// result waits for one try of a job.
func (j *job) result(ctx context.Context) error {
	select {
	case err := <-j.call.Done():
		return err
	case <-ctx.Done():
		if j.call.Abandon() {
			return ctx.Err()
		}
		return <-j.call.Done()
	}
}

// await waits for a submitted job, and sends it again while Redis turns it away
// without running it. It returns the last try.
func (s *Store) await(ctx context.Context, j *job) (last *job, err error) {
	var refusedSince time.Time
	for pause := time.Duration(0); ; j = s.submit(j.again()) {
		switch err = j.result(ctx); {
		case err == nil:
			return j, nil
		case errors.Is(err, errAgain):
			if time.Now().After(j.until) {
				j.turnedAway = true
				return j, errOverloaded
			}
		case IsMoving(err) && j.Items[0].Once != nil:
			return j, err // Its id is a missing key, so it cannot run before the whole slot has moved.
		case isPassing(err) && (j.insists || j.node.breaker.Err() == nil):
			refusedSince = cmp.Or(refusedSince, time.Now())
			if time.Since(refusedSince)+pause >= s.Timeout {
				// A slot on the move says nothing about the rest of its server.
				if !redis.IsTryAgainError(err) {
					j.node.fail(j, err)
				}
				return j, err
			}
			if !sleep(ctx, pause) {
				j.turnedAway = true
				return j, ctx.Err()
			}
			pause = min(2*pause+time.Millisecond, 20*time.Millisecond)
		default:
			return j, err
		}
	}
}

// fail writes the outcomes of a job's last try, which ended in err, at some indexes.
func (s *Store) fail(j *job, err error, outcomes []counter.Outcome, indexes []int) {
	if errors.Is(err, errOverloaded) {
		s.warnings.overloaded.log(s.Logger, "weir: this process is overloaded, so the outage policy has answered calls that waited too long in it")
	}
	failed := j.failure(err)
	for n, i := range indexes {
		outcomes[i] = failed
		if failed.MayHaveRun && j.call.Abandoned() {
			outcomes[i].Late = func() counter.Outcome {
				if err := j.call.AwaitLate(s.alive); err != nil {
					return j.failure(err)
				}
				return j.Outcomes[n]
			}
		}
	}
}

func (j *job) failure(err error) counter.Outcome {
	return counter.Outcome{Err: err, MayHaveRun: j.call.MayHaveRun() && !j.turnedAway && !isRefusal(err)}
}

// IsMoving reports whether a call did not run because a Cluster is moving its slot.
func IsMoving(err error) bool { return redis.IsTryAgainError(err) }

// isPassing reports whether err means that the call did not run, and soon might.
func isPassing(err error) bool {
	return redis.IsTryAgainError(err) || redis.IsLoadingError(err) || redis.IsClusterDownError(err)
}

// isRefusal reports whether err means that Redis wrote nothing.
func isRefusal(err error) bool {
	refused, _ := errors.AsType[wire.CallError](err)
	// A call that Redis asked for the script's source has been written once, and may then find no connection.
	network, _ := errors.AsType[*net.OpError](err)
	return network != nil && network.Op == "dial" || isRedirect(err) || refused.RefusesWrites() || isPassing(err) ||
		errors.Is(err, errCrossSlot) || errors.Is(err, errAgain) || errors.Is(err, batch.ErrUnsent) ||
		redis.IsAuthError(err) || redis.IsPermissionError(err) || redis.IsOOMError(err) || redis.IsReadOnlyError(err) ||
		slices.ContainsFunc([]string{"NOSCRIPT ", "BUSY ", "MASTERDOWN "}, func(code string) bool { return redis.HasErrorPrefix(err, code) })
}

// sleep reports whether it slept for d without ctx ending.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
