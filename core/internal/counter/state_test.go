package counter_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// luaFormat runs lua/record_encode.lua and lua/record_decode.lua by themselves.
type luaFormat struct {
	t     *testing.T
	store *redistest.Timed
}

func onEachLua(t *testing.T, test func(*testing.T, luaFormat)) {
	redistest.OnEach(t, func(t *testing.T, store *redistest.Timed) { test(t, luaFormat{t, store}) })
}

func (f luaFormat) source(file string) string {
	source, err := os.ReadFile("../../../lua/" + file)
	assert.OK(f.t, err)
	return string(source)
}

func (f luaFormat) encode(r counter.Record) string {
	script := "local time, a, b = ARGV[1] + 0, ARGV[2] + 0, ARGV[3] + 0\n" + f.source("record_encode.lua") + "return value"
	value, err := f.store.Client.Eval(f.t.Context(), script, nil, r.Time, r.A, r.B).Text()
	assert.OK(f.t, err)
	return value
}

func (f luaFormat) decode(value string) counter.Record {
	script := "local byte, found = string.byte, ARGV[1]\n" + f.source("record_decode.lua") + "return {written, foundA, foundB}"
	fields, err := f.store.Client.Eval(f.t.Context(), script, nil, value).Int64Slice()
	assert.OK(f.t, err)
	return counter.Record{Time: fields[0], A: fields[1], B: fields[2]}
}

func TestARecordComesBackWholeInGoAndInLua(t *testing.T) {
	const now, largestCount = 1_930_000_000_000_000, 10_000_000_000_000
	records := []counter.Record{
		{},
		{Time: now, A: 1<<14 - 1, B: 1<<26 - 1}, // the largest that takes twelve bytes
		{Time: now, A: 1 << 14},
		{Time: now, B: 1 << 26},
		{Time: 1<<53 - 1, A: largestCount, B: largestCount},
	}
	random := rand.New(rand.NewPCG(1, 2))
	ofAnySize := func() int64 { return random.Int64N(largestCount) >> random.IntN(44) }
	for range 200 {
		records = append(records, counter.Record{Time: random.Int64N(1 << 53), A: ofAnySize(), B: ofAnySize()})
	}
	onEachLua(t, func(t *testing.T, lua luaFormat) {
		for _, record := range records {
			value := lua.encode(record)
			assert.Equal(t, "in Go", counter.ParseRecord(value), record)
			assert.Equal(t, "in Lua", lua.decode(value), record)
		}
	})
}

func TestAValueThatIsNoRecordIsEmptyInGoAndInLua(t *testing.T) {
	onEachLua(t, func(t *testing.T, lua luaFormat) {
		valid := lua.encode(counter.Record{Time: 1, A: 2, B: 3})
		for _, value := range []string{
			"", valid[:11], "\x20" + valid[1:], "some other program's text",
			valid + "x", valid + "-1", valid + "+1", valid + "1.5", valid + "1e3", valid + " 1", valid + "1234567890123456",
		} {
			assert.Equal(t, fmt.Sprintf("%q in Go", value), counter.ParseRecord(value), counter.Record{})
			assert.Equal(t, fmt.Sprintf("%q in Lua", value), lua.decode(value), counter.Record{})
		}
	})
}
