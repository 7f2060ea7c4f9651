// Package duration reads lengths of time as people type them.
package duration

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

var (
	wholeText = regexp.MustCompile(`^(?:\s*` + termPattern + `)+\s*$`)
	oneTerm   = regexp.MustCompile(termPattern)
	// Many tools write a month as M. It is plainly minutes only after days or hours, or before seconds.
	capitalM     = regexp.MustCompile(`([\d.]+)\s*M(?:[^sS]|$)`)
	plainMinutes = regexp.MustCompile(`(?i)[dh][\s\d.]+m|m[\s\d.]+m?s`)
)

const termPattern = `(\d+(?:\.\d*)?|\.\d+)\s*(ns|us|µs|μs|ms|s|m|h|d)`

// Parse reads Go's durations, and days of 24 hours, in any letter case and spacing:
// "90s", "1h 30m" or "7D". It accepts zero, and no sign. It refuses "1M", which may mean a month.
func Parse(text string) (time.Duration, error) {
	lower := strings.ToLower(text)
	if strings.TrimSpace(lower) == "0" {
		return 0, nil
	}
	if !wholeText.MatchString(lower) {
		return 0, fmt.Errorf("%.40q is not a duration such as 90s, 1h30m or 7d", text)
	}
	if m := capitalM.FindStringSubmatch(plainMinutes.ReplaceAllStringFunc(text, strings.ToLower)); m != nil {
		return 0, fmt.Errorf("in %.40q, M could be minutes or months; write %.40sm for minutes, or use days, such as 30d for a month", text, m[1])
	}
	var total time.Duration
	for _, term := range oneTerm.FindAllStringSubmatch(lower, -1) {
		number, unit, times := term[1], term[2], time.Duration(1)
		if unit == "d" {
			unit, times = "h", 24
		}
		length, err := time.ParseDuration(number + unit)
		if err != nil || length > (math.MaxInt64-total)/times {
			return 0, fmt.Errorf("%.40q is too long: a duration is at most 292 years", text)
		}
		total += length * times
	}
	return total, nil
}
