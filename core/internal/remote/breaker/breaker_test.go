package breaker

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

var errCause = errors.New("the cause")

func onBreaker(t *testing.T, test func(*testing.T, *Breaker, *redistest.Log)) {
	synctest.Test(t, func(t *testing.T) {
		log := &redistest.Log{}
		test(t, New(log.Logger(), "node-1"), log)
	})
}

func now() Failure { return Failure{Cause: errCause, Began: time.Now()} }

func TestItOpensOnTheThirdFailure(t *testing.T) {
	onBreaker(t, func(t *testing.T, b *Breaker, log *redistest.Log) {
		for range 2 {
			b.Fail(now())
			assert.OK(t, b.Err())
		}
		b.Fail(now())
		assert.Error(t, b.Err(), errCause)
		time.Sleep(time.Second)
		b.Recover()
		assert.OK(t, b.Err())
		assert.Equal(t, "lines", len(log.Lines("node-1")), 2)
		assert.Contains(t, fmt.Sprint(log.Lines("")), "the cause", "after=1s")
	})
}

func TestIsolatedFailuresAreLoggedButNeverOpenIt(t *testing.T) {
	onBreaker(t, func(t *testing.T, b *Breaker, log *redistest.Log) {
		for range 10 {
			b.Fail(Failure{Cause: errCause, Began: time.Now(), Isolated: true})
		}
		assert.OK(t, b.Err())
		for range 3 {
			b.Fail(now())
		}
		b.Readmit()
		assert.OK(t, b.Err())
		assert.Equal(t, "down, and lines", fmt.Sprint(b.Down(), len(log.Lines(""))), "true 1")
	})
}

func TestACallFromAnOutageThatIsOverStartsNoOther(t *testing.T) {
	onBreaker(t, func(t *testing.T, b *Breaker, _ *redistest.Log) {
		old := now()
		b.Fail(old)
		time.Sleep(time.Second)
		b.Recover()
		b.Fail(old)
		assert.Equal(t, "down", b.Down(), false)
	})
}

func TestAFlappingServerDoesNotFloodTheLog(t *testing.T) {
	onBreaker(t, func(t *testing.T, b *Breaker, log *redistest.Log) {
		for range 120 {
			b.Fail(now())
			b.Recover()
			time.Sleep(time.Second)
		}
		assert.Equal(t, "lines in two minutes", len(log.Lines("")), 2*2*outagesLoggedPerMinute)
	})
}
