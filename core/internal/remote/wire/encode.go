package wire

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// Run is one run of the script, for calls that share an op and, where it matters, a
// slot. The plan's one-byte indexes allow it 255 checks.
type Run struct {
	Calls []*Call

	// What was planned for it, which its reply is read by.
	rows  int
	first []int // each call's first row
}

// Reset empties the run, and keeps its memory.
func (r *Run) Reset() {
	clear(r.Calls)
	r.Calls, r.first = r.Calls[:0], r.first[:0]
}

// Codec writes the arguments of runs and reads their replies. It keeps its scratch
// memory from one run to the next. The zero value is ready to use.
type Codec struct {
	rows []row
	keys []*counter.Item
	// once has the items that come with an id.
	once     []*counter.Item
	terms    []terms
	lastRows map[counter.ID]int // for each key, the last row that uses it
	// encoded has the JSON of recent terms. A Cluster's many small runs mostly share one.
	encoded map[terms]any
	answers []answer
	state   counter.State
}

// terms is all that the script needs to know of a check, apart from its key.
type terms struct {
	Type   string `json:"type"`
	Cost   int64  `json:"cost"`
	Stamp  int64  `json:"stamp,omitempty"`
	Shadow bool   `json:"shadow,omitempty"`
	Once   int64  `json:"once,omitempty"`
	limit  counter.Limit
	at     int64 // the time whose period a calendar is sent with, or zero for the estimate
}

// row is one check of the plan. Its indexes count from 1, as Lua does.
type row struct {
	terms, key byte
	hits       byte // how many equal calls it stands for
	more       byte // how many more rows its call has
	shareable  bool
}

// AppendArgs appends what follows the script in an EVAL. now is an estimate of Redis's clock.
func (c *Codec) AppendArgs(args []any, r *Run, prefix string, now int64) []any {
	if c.lastRows == nil {
		c.lastRows, c.encoded = make(map[counter.ID]int), make(map[terms]any)
	}
	clear(c.lastRows)
	c.rows, c.keys, c.once, c.terms, r.first = c.rows[:0], c.keys[:0], c.once[:0], c.terms[:0], r.first[:0]
	for _, call := range r.Calls {
		r.first = append(r.first, c.plan(call))
	}
	r.rows = len(c.rows)

	args = append(slices.Grow(args, len(c.keys)+len(c.terms)+4), len(c.keys)+len(c.once))
	for _, it := range c.keys {
		args = append(args, Key(prefix, it))
	}
	for _, it := range slices.Backward(c.once) {
		args = append(args, idKey(prefix, it))
	}
	plan := make([]byte, 0, 1024)
	for _, each := range c.rows {
		plan = append(plan, each.terms, each.key, each.hits, each.more)
	}
	const redisOwnTime = ""
	args = append(args, redisOwnTime, string(r.Calls[0].Op), string(plan))
	for _, t := range c.terms {
		args = append(args, c.encode(t, now))
	}
	return args
}

// plan adds a call's rows, and returns the index of the first.
func (c *Codec) plan(call *Call) (first int) {
	first = len(c.rows)
	for i := range call.Items {
		it := &call.Items[i]
		next := row{
			terms: c.termsIndex(it, call.At), hits: 1, more: byte(len(call.Items) - 1 - i),
			shareable: call.Op == counter.OpAllow && len(call.Items) == 1 && it.Storage == counter.InRecord,
		}
		if it.Once != nil {
			c.once = append(c.once, it)
		}
		switch last, known := c.lastRows[it.ID]; {
		case !known:
			c.keys = append(c.keys, it)
			next.key = byte(len(c.keys))
		case next.shareable && c.rows[last].shareable && c.rows[last].terms == next.terms:
			// Equal hits on one record share a row, so a hot key costs Redis one write.
			c.rows[last].hits++
			return last
		default:
			next.key = c.rows[last].key
		}
		c.lastRows[it.ID] = len(c.rows)
		c.rows = append(c.rows, next)
	}
	return first
}

func (c *Codec) termsIndex(it *counter.Item, at int64) byte {
	t := terms{Type: it.Type, Cost: it.Cost, Stamp: it.Stamp, Shadow: it.Shadow, limit: it.Limit, at: at}
	if it.Once != nil {
		t.Once = int64(it.Once.Life.Seconds())
	}
	index := slices.Index(c.terms, t)
	if index < 0 {
		index, c.terms = len(c.terms), append(c.terms, t)
	}
	return byte(index + 1)
}

// encode returns one JSON object with the terms' own fields and their limit's. It is a
// string, boxed as go-redis wants its arguments.
func (c *Codec) encode(t terms, now int64) any {
	const mostEncoded = 256
	if calendar, ok := t.limit.(counter.Calendar); ok {
		t.limit = calendar.At(cmp.Or(t.at, now))
	}
	if text, found := c.encoded[t]; found {
		return text
	}
	// Numbers, booleans and names cannot fail to marshal.
	object, _ := json.Marshal(t)
	if limit, _ := json.Marshal(t.limit); len(limit) > len("{}") {
		object = append(append(object[:len(object)-1], ','), limit[1:]...)
	}
	if len(c.encoded) >= mostEncoded {
		clear(c.encoded)
	}
	c.encoded[t] = string(object)
	return c.encoded[t]
}
