package duration

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/internal/testkit/assert"
)

func TestParse(t *testing.T) {
	for text, wanted := range map[string]time.Duration{
		"0": 0, "90s": 90 * time.Second, "1H  30 m": 90 * time.Minute, "7D": 168 * time.Hour, "1.5d1h": 37 * time.Hour, "5ms": 5 * time.Millisecond,
	} {
		got, err := Parse(text)
		assert.OK(t, err)
		assert.Equal(t, text, got, wanted)
	}
	for _, text := range []string{"", "5", "d", "-1h", "1 5m", "1month", "200000d", "100000d100000d"} {
		if got, err := Parse(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestACapitalMIsMinutesOnlyWhereItCannotBeMonths(t *testing.T) {
	for text, wanted := range map[string]time.Duration{
		"1H30M": 90 * time.Minute, "1D 1M": 1441 * time.Minute, "1M30S": 90 * time.Second, "1MS": time.Millisecond, "1Ms": time.Millisecond,
	} {
		got, err := Parse(text)
		assert.OK(t, err)
		assert.Equal(t, text, got, wanted)
	}
	for _, text := range []string{"1M", " 1 M ", "1M15D", "1M12h", "1M30m"} {
		_, err := Parse(text)
		assert.Contains(t, fmt.Sprint(err), "minutes or months", "write 1m")
	}
}
