package batch

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// A call leaves the waiting state once, and whoever moves it owns its result.
const (
	waiting int32 = iota
	finished
	abandoned
)

// ErrUnsent is the late result of a call that was taken back before it left.
var ErrUnsent = errors.New("the call was never sent")

// Call is one job on its way to Redis.
type Call[Job any] struct {
	Job Job
	// Weight is about the work that the job gives Redis. A simple check weighs 1.
	Weight int
	// Costly says that the job waits its turn behind the cheap ones, as a heavy one does.
	Costly bool
	// Patience is how long the job may wait for a new connection, on top of the
	// timeout, whatever the queue knows of the server.
	Patience time.Duration
	// Until is when its caller stops waiting by the wall clock, whoever is to blame.
	Until time.Time

	since time.Duration // on the queue's clock
	state atomic.Int32
	done  chan error
	// late is closed when lateResult is known, for a call that nobody waited for any more.
	late       chan struct{}
	lateResult atomic.Pointer[error]
	// boarded is true while the call is in a flight that has not been recalled.
	boarded  atomic.Bool
	recalled bool
}

// Done delivers the call's result, once.
func (c *Call[Job]) Done() <-chan error { return c.done }

// MayHaveRun reports whether a call that failed or was abandoned could reach Redis.
func (c *Call[Job]) MayHaveRun() bool { return c.boarded.Load() }

// Abandoned reports whether the call timed out, or its caller left, before it had a result.
func (c *Call[Job]) Abandoned() bool { return c.state.Load() == abandoned }

// AwaitLate returns the real result of an abandoned call that may have run, or the cause of ctx's end.
func (c *Call[Job]) AwaitLate(ctx context.Context) error {
	select {
	case <-c.late:
		return *c.lateResult.Load()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Finish gives the call its result. It returns false if the result is late.
func (c *Call[Job]) Finish(err error) bool {
	inTime := c.state.CompareAndSwap(waiting, finished)
	if inTime {
		c.done <- err
	} else {
		c.finishLate(err)
	}
	return inTime
}

func (c *Call[Job]) finishLate(err error) {
	if c.lateResult.CompareAndSwap(nil, &err) {
		close(c.late)
	}
}

// Refuse fails a call in place of submitting it.
func (c *Call[Job]) Refuse(err error) {
	c.prepare()
	c.Finish(err)
}

// Abandon stops the wait. It returns false if it came too late, and then Done is
// about to deliver.
func (c *Call[Job]) Abandon() bool { return c.state.CompareAndSwap(waiting, abandoned) }

// Clear readies a call that has succeeded to be used again. It refuses if a flight
// that lost the call may still be reading its job.
func (c *Call[Job]) Clear() bool {
	if c.recalled {
		return false
	}
	*c = Call[Job]{Job: c.Job, done: c.done, late: c.late}
	return true
}

func (c *Call[Job]) prepare() {
	if c.done == nil {
		c.done, c.late = make(chan error, 1), make(chan struct{})
	}
}

// wanted reports whether a call that has not left should still be sent. If not, whoever
// waits for its late result learns that there will be none.
func (c *Call[Job]) wanted() bool {
	if c.state.Load() == waiting {
		return true
	}
	c.finishLate(ErrUnsent)
	return false
}
