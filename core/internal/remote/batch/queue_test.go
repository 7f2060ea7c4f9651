package batch

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/testkit/assert"
)

const (
	ms      = time.Millisecond
	timeout = 100 * ms
	never   = time.Hour
)

var errTimeout = errors.New("timeout")

// server stands in for Redis on synctest's clock. A job is its own name.
type server struct {
	*Queue[string]
	mu               sync.Mutex
	connect, trip    time.Duration // of the flights that leave from now on
	stall            time.Duration // how long the next goroutine waits for the scheduler
	ran, late        []string
	sizes            []int
	running, started int
}

func onServer(t *testing.T, test func(*testing.T, *server)) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{}
		s.Queue = New(Config[string]{Timeout: timeout, ErrTimeout: errTimeout, Send: s.send, Go: s.start, Late: func(job string) {
			s.locked(func() { s.late = append(s.late, job) })
		}})
		test(t, s)
		time.Sleep(10 * never)
		s.locked(func() { assert.Equal(t, "goroutines while no call waits", s.running, 0) })
	})
}

func (s *server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *server) set(connect, trip time.Duration) {
	s.locked(func() { s.connect, s.trip = connect, trip })
}

func (s *server) start(run func()) {
	var stall time.Duration
	s.locked(func() { stall, s.stall, s.running, s.started = s.stall, 0, s.running+1, s.started+1 })
	go func() {
		time.Sleep(stall)
		run()
		s.locked(func() { s.running-- })
	}()
}

func (s *server) send(f *Flight[string]) {
	var connect, trip time.Duration
	s.locked(func() { connect, trip = s.connect, s.trip })
	time.Sleep(connect)
	if f.MayWrite() {
		s.locked(func() {
			s.sizes = append(s.sizes, len(f.Calls))
			for _, c := range f.Calls {
				s.ran = append(s.ran, c.Job)
			}
		})
		time.Sleep(trip)
	}
	if !f.Land(true).Recalled {
		for _, c := range f.Calls {
			c.Finish(nil)
		}
	}
}

func (s *server) submit(c *Call[string]) *Call[string] {
	c.Weight = max(c.Weight, 1)
	s.Submit(c, time.Now())
	synctest.Wait()
	return c
}

func (s *server) call(job string) *Call[string] { return s.submit(&Call[string]{Job: job}) }

func (s *server) fillFlights() {
	for range MaxFlights {
		s.call("filler")
	}
}

// outcome waits for a call, and returns its error and how long that took.
func outcome(c *Call[string]) string {
	start := time.Now()
	err := <-c.Done()
	return fmt.Sprint(err, " ", time.Since(start))
}

func TestLoneCallsThatFollowEachOtherShareASender(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.set(0, 7*time.Microsecond)
		for range 100 {
			assert.Equal(t, "outcome", outcome(s.call("lone")), "<nil> 7µs")
			synctest.Wait()
		}
		s.locked(func() { assert.Equal(t, "a watcher and a sender", s.started, 2) })
	})
}

func TestASenderDoesNotPassOnACancelledContext(t *testing.T) {
	var s sender
	_, cancel := s.context()
	cancel()
	next, _ := s.context()
	assert.OK(t, next.Err())
}

func TestAFrozenServerCostsEachCallTheTimeout(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.set(0, never)
		var callers sync.WaitGroup
		for range 1500 {
			c := s.call("any")
			callers.Go(func() {
				if got := outcome(c); got != "timeout 100ms" {
					t.Errorf("got %s", got)
				}
			})
			time.Sleep(ms)
		}
		callers.Wait()
		s.locked(func() { assert.Equal(t, "round trips that are stuck", len(s.sizes), maxSenders) })
	})
}

func TestAWaitBehindAnsweredFlightsDoesNotCount(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.set(0, 90*ms)
		var last *Call[string]
		for range 3 * MaxFlights * 2 {
			last = s.submit(&Call[string]{Weight: heavy - 1})
		}
		assert.Equal(t, "the last call", outcome(last), "<nil> 360ms")
		assert.Equal(t, "late", len(s.late), 0)
	})
}

func TestLaterAnswersDoNotExcuseADeadConnection(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.set(0, never)
		lost := s.call("lost")
		s.set(0, 50*ms)
		s.call("answered")
		assert.Equal(t, "the lost call", outcome(lost), "timeout 100ms")
		assert.Equal(t, "it may have run", lost.MayHaveRun(), true)
		assert.Equal(t, "late", fmt.Sprint(s.late), "[lost]")
	})
}

func TestTimeLostToTheSchedulerDoesNotCount(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		// The watcher gets no turn for a second, and the reply is read just after it does.
		s.stall, s.trip = time.Second, time.Second+50*ms
		assert.Equal(t, "the call", outcome(s.call("any")), "<nil> 1.05s")
	})
}

func TestTheClockStandsWhileItsDriverIsLate(t *testing.T) {
	var c fairClock
	const start = time.Second
	c.advance(start, 5*ms)
	zero := c.read(start)
	assert.Equal(t, "within a step", c.read(start+3*ms)-zero, 3*ms)
	assert.Equal(t, "long after it", c.read(start+time.Second)-zero, 5*ms+timerSlack)
	c.advance(start+time.Second, 5*ms)
	assert.Equal(t, "in the next", c.read(start+time.Second+ms)-zero, 6*ms+timerSlack)
}

func TestANewConnectionIsAllowedItsHandshake(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.set(280*ms, 70*ms)
		assert.Equal(t, "with no idea of the distance", outcome(s.call("first")), "timeout 100ms")
		assert.Equal(t, "with patience", outcome(s.submit(&Call[string]{Patience: time.Second})), "<nil> 350ms")
		s.fillFlights()
		assert.Equal(t, "behind flights that are connecting", outcome(s.call("later")), "<nil> 700ms")
		s.set(never, 0)
		assert.Equal(t, "a handshake that never ends", outcome(s.call("frozen")), "timeout 520ms")
		assert.Equal(t, "once the server is failing", outcome(s.call("next")), "timeout 100ms")
	})
}

func TestACallThatNeverGotAConnectionNeverRuns(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.set(150*ms, 0)
		c := s.call("recalled")
		assert.Equal(t, "the call", outcome(c), "timeout 100ms")
		time.Sleep(time.Second)
		assert.Equal(t, "may have run, and ran", fmt.Sprint(c.MayHaveRun(), s.ran), "false []")
	})
}

func TestAnExpiredFlightStopsWaitingForAConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, gaveUp := time.Now(), make(chan time.Duration)
		q := New(Config[string]{Timeout: timeout, Late: func(string) {}, Go: func(run func()) { go run() }, Send: func(f *Flight[string]) {
			<-f.Context().Done()
			f.Land(false)
			gaveUp <- time.Since(start)
		}})
		q.Submit(&Call[string]{}, time.Now())
		assert.Equal(t, "gave up after", <-gaveUp, timeout)
	})
}

func TestCostlyCallsWaitBehindCheapOnes(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.set(0, 10*ms)
		var last *Call[string]
		for range 100 {
			last = s.submit(&Call[string]{Weight: 2 * MaxWeight})
		}
		assert.Equal(t, "a cheap call", outcome(s.call("cheap")), "<nil> 10ms")
		assert.Equal(t, "the last costly one", outcome(last), "<nil> 990ms")
	})
}

func TestBatchesAreBoundedByWeight(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.set(0, ms)
		s.fillFlights()
		s.sizes = nil
		var calls []*Call[string]
		for range 100 {
			calls = append(calls, s.submit(&Call[string]{Weight: 10}))
		}
		for _, c := range calls {
			assert.OK(t, <-c.Done())
		}
		assert.Equal(t, "sizes", fmt.Sprint(s.sizes), "[25 25 25 25]")
	})
}

func TestAnAbandonedCallGetsItsResultLate(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.set(0, 150*ms)
		timedOut := s.call("timed out")
		assert.Equal(t, "in time", outcome(timedOut), "timeout 100ms")
		assert.OK(t, timedOut.AwaitLate(t.Context()))

		s.set(150*ms, ms)
		connecting := s.call("connecting")
		connecting.Abandon()
		assert.Equal(t, "it may yet run", connecting.MayHaveRun(), true)
		assert.Error(t, connecting.AwaitLate(t.Context()), ErrUnsent)

		s.set(0, ms)
		s.fillFlights()
		queued := s.call("queued")
		queued.Abandon()
		assert.Error(t, queued.AwaitLate(t.Context()), ErrUnsent)
		time.Sleep(time.Second)
		s.locked(func() {
			assert.Equal(t, "ran, besides the fillers", fmt.Sprint(len(s.ran)-MaxFlights, s.ran[:1]), "1 [timed out]")
		})
	})
}

func TestACallLeavesASlowHandshakeForAFreedConnection(t *testing.T) {
	onServer(t, func(t *testing.T, s *server) {
		s.set(0, 70*ms)
		assert.OK(t, <-s.call("first").Done())
		s.call("warm")
		s.set(280*ms, 70*ms)
		cold := s.call("cold")
		s.set(0, 70*ms)
		assert.Equal(t, "the call", outcome(cold), "<nil> 140ms")
		time.Sleep(time.Second)
		s.locked(func() { assert.Equal(t, "ran", fmt.Sprint(s.ran), "[first warm cold]") })
	})
}
