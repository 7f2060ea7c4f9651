package clock

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/assert"
)

func TestNowFollowsEachBubbleAndThenTheRealClock(t *testing.T) {
	for range 2 {
		Now()
		synctest.Test(t, func(t *testing.T) {
			for _, step := range []time.Duration{0, 999, 1, lag - 1001, 1, lag, time.Hour} {
				time.Sleep(step)
				assert.Equal(t, "the time", Now(), time.Now().UnixMicro())
			}
		})
		assert.Equal(t, "the real time", time.Since(time.UnixMicro(Now())).Abs() < time.Hour, true)
	}
}
