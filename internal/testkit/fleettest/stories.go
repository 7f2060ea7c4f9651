package fleettest

import (
	"time"

	"github.com/weir/weir/core"
)

// Story is what a client with a monthly quota of 1,000 does around an outage.
type Story struct {
	Name string
	// Ten limiters that take turns must admit from Least to Most.
	Least, Most int
	// run leaves Redis away, and returns how many calls of the last flood passed.
	run func(*Fleet, core.Check) int
}

// Check returns the story's own counter.
func (s Story) Check() core.Check {
	return core.Check{Name: "monthly", Key: s.Name, Limit: core.Quota{Max: 1000, Per: core.Month}}
}

// Tell runs the story to the end of its outage, and returns the calls that passed in it.
func (s Story) Tell(f *Fleet) int {
	defer f.Recover()
	return s.run(f, s.Check())
}

// flood kills Redis, and sends each limiter more than the quota.
func flood(f *Fleet, c core.Check) int {
	f.Kill()
	return f.Spread(2*1001*f.Size, c)
}

// Stories are told in order, since the last replaces the limiters.
var Stories = []Story{
	{"500 used, spread; then a flood, spread", 450, 550, func(f *Fleet, c core.Check) int {
		f.Spread(500, c)
		return flood(f, c)
	}},
	{"500 used on one limiter; then a flood on that one", 400, 500, func(f *Fleet, c core.Check) int {
		f.Send(0, 500, c)
		f.Kill()
		return f.Send(0, 1001, c)
	}},
	{"One call on each; then a flood, spread", 800, 1200, func(f *Fleet, c core.Check) int {
		for i := range f.Size {
			f.Send(i, 1, c)
		}
		return flood(f, c)
	}},
	{"All used on one limiter; then a flood, spread", 0, 110, func(f *Fleet, c core.Check) int {
		f.Send(0, 1000, c)
		return flood(f, c)
	}},
	{"An outage uses up the quota; 10 s later, a second", 0, 50, func(f *Fleet, c core.Check) int {
		f.Spread(500, c)
		flood(f, c)
		f.Recover()
		time.Sleep(10 * time.Second)
		return flood(f, c)
	}},
	{"All are replaced in the outage; the most that one admits", 1, 100, func(f *Fleet, c core.Check) (most int) {
		f.Spread(500, c)
		f.Stop()
		f.Kill()
		for _, l := range f.Limiters {
			_ = l.Close()
		}
		f.launch()
		for i := range f.Size {
			most = max(most, f.Send(i, 1001, c))
		}
		return most
	}},
}
