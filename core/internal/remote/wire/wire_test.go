package wire_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/remote/wire"
	"github.com/weir/weir/internal/testkit/assert"
)

const (
	now int64 = 1_930_000_000_000_007
	// clock is that time in a reply.
	clock = "1930000000 7"
)

// tally is a limit that counts in a record's A, and never forgets.
type tally struct{ counter.Limit }

func (tally) Terms(int64) counter.Terms                      { return counter.Terms{2} }
func (tally) Read(s *counter.State, _ int64) counter.Reading { return counter.Reading{Used: s.A} }
func (tally) Wait(*counter.State, int64, int64) int64        { return counter.Second }
func (tally) Charge(s *counter.State, it *counter.Item, now int64) int64 {
	s.A += it.Cost
	return now
}

var (
	record = &counter.Kind{Type: "record", Code: 'r', Storage: counter.InRecord}
	log    = &counter.Kind{Type: "log", Code: 'l', Storage: counter.InLog}
	slots  = &counter.Kind{Type: "slots", Code: 's', Storage: counter.InSlots}
)

// item is a check with a Max of 2.
func item(kind *counter.Kind, key string, cost int64) counter.Item {
	shape := counter.Shape{Kind: kind, Max: 2, Per: counter.Second}
	id := counter.Identify(counter.DigestOf(key), "rule", shape)
	return counter.Item{Name: "rule", Key: key, ID: id, Limit: tally{}, Shape: shape, Cost: cost}
}

func allow(items ...counter.Item) *wire.Call { return &wire.Call{Op: counter.OpAllow, Items: items} }

// encode returns a run that is ready to decode a reply, and its plan.
func encode(calls ...*wire.Call) (run *wire.Run, plan string) {
	run = &wire.Run{Calls: calls}
	args := new(wire.Codec).AppendArgs(nil, run, "weir", now)
	var rows [][]byte
	for row := range slices.Chunk([]byte(args[1+args[0].(int)].(string))[len("allow "):], 11) {
		rows = append(rows, []byte{row[2], row[5], row[6], row[7]})
	}
	return run, fmt.Sprint(rows)
}

func TestThePlan(t *testing.T) {
	a, b, costlyA, logged := item(record, "a", 1), item(record, "b", 1), item(record, "a", 2), item(log, "a", 1)
	// Each row shows where its terms begin, its key, its hits, and how many more rows its call has.
	for name, c := range map[string]struct {
		calls []*wire.Call
		plan  string
	}{
		"checks that are alike share their terms":    {[]*wire.Call{allow(a), allow(b)}, "[[2 1 1 0] [2 2 1 0]]"},
		"a call has a row for each check":            {[]*wire.Call{allow(a, logged, b)}, "[[2 1 1 2] [3 2 1 1] [2 3 1 0]]"},
		"equal hits on a record share a row":         {[]*wire.Call{allow(a), allow(b), allow(a)}, "[[2 1 2 0] [2 2 1 0]]"},
		"no hit overtakes another on its key":        {[]*wire.Call{allow(a), allow(costlyA), allow(a)}, "[[2 1 1 0] [2 1 1 0] [2 1 1 0]]"},
		"no hit joins a call that has other checks":  {[]*wire.Call{allow(b, a), allow(a)}, "[[2 1 1 1] [2 2 1 0] [2 2 1 0]]"},
		"each hit on a log needs a stamp of its own": {[]*wire.Call{allow(logged), allow(logged)}, "[[2 1 1 0] [2 1 1 0]]"},
	} {
		_, plan := encode(c.calls...)
		assert.Equal(t, name, plan, c.plan)
	}
}

func TestTheCallsOfASharedRowAreAnsweredInTurn(t *testing.T) {
	a := item(record, "a", 1)
	run, _ := encode(allow(a), allow(a), allow(a))
	at, err := new(wire.Codec).Decode(run, clock+" 2 ")
	assert.OK(t, err)
	assert.Equal(t, "Redis's time", at, now)
	for i, wanted := range []string{"denied false, charged 1, used 1", "denied false, charged 1, used 2", "denied true, charged 0, used 2"} {
		o := run.Calls[i].Outcomes[0]
		assert.Equal(t, fmt.Sprint("call ", i), fmt.Sprintf("denied %v, charged %d, used %d", o.Denied, o.Units, o.Used), wanted)
	}
}

func TestAMalformedReplyAnswersNoCall(t *testing.T) {
	for name, reply := range map[string]string{
		"empty":                   "",
		"cut short":               clock + " ",
		"too long":                clock + "   ",
		"text for the time":       "now 7  ",
		"a count and no record":   clock + "  0",
		"half a record":           clock + "  \x06abc",
		"a failure and no text":   clock + "  -1",
		"a text that is too long": clock + "  -1 9 OOM",
	} {
		run, _ := encode(allow(item(record, "a", 1)), allow(item(record, "b", 1)))
		_, err := new(wire.Codec).Decode(run, reply)
		assert.Error(t, err, nil, "malformed")
		assert.Equal(t, name+": the first call's outcomes", len(run.Calls[0].Outcomes), 0)
	}
}

func TestAnErrorBelongsToItsCallAlone(t *testing.T) {
	for text, wanted := range map[string]error{
		"NOPERM zadd":                       wire.CallError("NOPERM zadd"),
		"ERR WEIR_OUT_OF_BUDGET script: 12": wire.ErrOutOfBudget,
		"WEIR_WRONG_PERIOD":                 wire.ErrWrongPeriod,
	} {
		before, failing, after := allow(item(record, "a", 1)), allow(item(record, "b", 1), item(slots, "b", 1)), allow(item(record, "c", 2))
		run, _ := encode(before, failing, after)
		_, err := new(wire.Codec).Decode(run, fmt.Sprintf("%s   -1 %d %s ", clock, len(text), text))
		assert.OK(t, err)
		assert.Error(t, failing.Err, wanted)
		assert.OK(t, before.Err)
		assert.OK(t, after.Err)
		assert.Equal(t, "charged to the others", fmt.Sprint(before.Outcomes[0].Units, after.Outcomes[0].Units), "1 2")
	}
}

func TestWeightFollowsTheWorkInRedis(t *testing.T) {
	weight := func(items ...counter.Item) int { return allow(items...).Weight() }
	assert.Equal(t, "a record, whatever its cost", weight(item(record, "a", 10_000)), 1)
	assert.Equal(t, "two records", weight(item(record, "a", 1), item(record, "b", 1)), 2)
	assert.Equal(t, "a log and slots each outweigh a record", min(weight(item(log, "a", 1)), weight(item(slots, "a", 1))) > 1, true)
	assert.Equal(t, "a large cost on a log outweighs many small ones", weight(item(log, "a", 10_000)) > 50*weight(item(log, "a", 1)), true)
}
