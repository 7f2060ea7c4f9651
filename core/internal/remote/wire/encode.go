package wire

import (
	"cmp"
	"slices"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/lua"
)

// Run is one run of the script, for calls that share an op and, where it matters, a
// slot. The plan's one-byte indexes allow it 255 checks.
type Run struct {
	Calls []*Call

	// What was planned for it, which its reply is read by.
	hits  []byte // each row's
	first []int  // each call's first row
}

// Reset empties the run, and keeps its memory.
func (r *Run) Reset() {
	clear(r.Calls)
	r.Calls, r.first = r.Calls[:0], r.first[:0]
}

// Codec writes the arguments of runs and reads their replies. It keeps its scratch
// memory from one run to the next. The zero value is ready to use.
type Codec struct {
	rows      []row
	keys      []string
	terms     []terms
	encoded   [][4]byte // how a row names each of the terms
	numbers   []int64   // what the terms come to
	histories histories
	lastRows  map[keyID]int // for each key, the last row that uses it
	text      []byte
	answers   []answer
	state     counter.State
}

// keyID tells keys apart. Only a history has more than one.
type keyID struct {
	counter.ID
	page counter.Month
	// leveled says that the key of a lock's level follows it.
	leveled bool
}

// terms is all that the script needs to know of a check, apart from its key and a small cost.
type terms struct {
	kind                     *counter.Kind
	largeCost, stamp, idLife int64
	at                       int64 // the time whose period a Quota is sent with, or zero for the estimate
	limit                    counter.Limit
}

// largeCost is the first that does not fit in a row.
const largeCost = 255

// followsRecord stands in a row's shadow, for a history that follows the only other row of its call.
const followsRecord = 2

// deferred stands in a row's id. No run has so many keys.
const deferred = 255

// row is one check of the plan. Its indexes count from 1, as Lua does.
type row struct {
	terms     [4]byte
	cost      byte
	key, id   byte
	hits      byte // how many equal calls it stands for
	more      byte // how many more rows its call has
	usedAgain byte // 1 if a later row has the same key
	shadow    byte
	shareable bool
}

// AppendArgs appends what follows the script in an EVAL. now is an estimate of Redis's clock.
func (c *Codec) AppendArgs(args []any, r *Run, prefix string, now int64) []any {
	if c.lastRows == nil {
		c.lastRows = make(map[keyID]int)
	}
	clear(c.lastRows)
	c.rows, c.keys, r.first = c.rows[:0], c.keys[:0], r.first[:0]
	c.terms, c.encoded, c.numbers = c.terms[:0], c.encoded[:0], c.numbers[:0]
	c.histories = histories{labels: c.histories.labels[:0]}
	for _, call := range r.Calls {
		r.first = append(r.first, c.plan(call, prefix, now))
	}
	c.text, r.hits = append(append(c.text[:0], r.Calls[0].Op...), ' '), r.hits[:0]
	for _, each := range c.rows {
		c.text = append(append(c.text, each.terms[:]...), each.cost, each.key, each.hits, each.more, each.id, each.usedAgain, each.shadow)
		r.hits = append(r.hits, each.hits)
	}

	args = append(slices.Grow(args, len(c.keys)+len(c.numbers)+2), len(c.keys))
	for _, key := range c.keys {
		args = append(args, key)
	}
	args = append(args, string(c.text))
	for _, number := range c.numbers {
		args = append(args, number)
	}
	return c.histories.appendArgs(args)
}

// plan adds a call's rows, and returns the index of the first.
func (c *Codec) plan(call *Call, prefix string, now int64) (first int) {
	first = len(c.rows)
	for i := range call.Items {
		it := &call.Items[i]
		next := row{
			terms: c.termsOf(it, call.At, now), cost: byte(min(it.Cost, largeCost)), hits: 1,
			more: byte(len(call.Items) - 1 - i), shadow: byte(counter.Flag(it.Shadow)),
			shareable: call.Op == counter.OpAllow && len(call.Items) == 1 && it.Storage == counter.InRecord && !it.Deferred,
		}
		key := keyID{ID: it.ID, leveled: it.Memory > 0}
		if it.Storage == counter.InPages {
			key.page = it.Limit.(counter.History).MonthAt(cmp.Or(it.Stamp, call.At, now))
			if i == 1 && len(call.Items) == 2 && call.Items[0].Storage == counter.InRecord {
				next.shadow = followsRecord
			}
		}
		switch last, known := c.lastRows[key]; {
		case !known && it.Storage == counter.InPages:
			next.key = c.addKey(PageKey(prefix, it.Name, it.ID.Client, key.page))
		case !known:
			next.key = c.addKey(Key(prefix, it))
			if key.leveled {
				c.addKey(levelKey(prefix, it))
			}
		case next.shareable && c.rows[last].shareable && c.rows[last].terms == next.terms && c.rows[last].cost == next.cost:
			// Equal hits on one record share a row, so a hot key costs Redis one write.
			c.rows[last].hits++
			return last
		default:
			next.key, c.rows[last].usedAgain = c.rows[last].key, 1
		}
		if it.Once != nil {
			next.id = c.addKey(idKey(prefix, it))
		} else if it.Deferred && call.Op == counter.OpAllow {
			next.id = deferred
		}
		c.lastRows[key] = len(c.rows)
		c.rows = append(c.rows, next)
	}
	return first
}

func (c *Codec) addKey(key string) (index byte) {
	c.keys = append(c.keys, key)
	return byte(len(c.keys))
}

// termsOf adds an item's terms, unless an earlier item had the same, and returns how a row names them.
func (c *Codec) termsOf(it *counter.Item, at, now int64) [4]byte {
	t := terms{kind: it.Kind, stamp: it.Stamp, at: at, limit: it.Limit}
	if it.Cost >= largeCost {
		t.largeCost = it.Cost
	}
	if it.Once != nil {
		t.idLife = int64(it.Once.Life.Seconds())
	}
	if index := slices.Index(c.terms, t); index >= 0 {
		return c.encoded[index]
	}
	limit, stamp := counter.Terms{}, t.stamp
	if it.Storage == counter.InPages {
		limit[0], stamp = c.histories.add(it, cmp.Or(at, now)), 0
	} else {
		limit = it.Limit.Terms(cmp.Or(at, now))
	}
	numbers := []int64{limit[0], limit[1], limit[2], limit[3], stamp, t.idLife}
	last := len(numbers) - 1
	for last > 0 && numbers[last] == 0 {
		last--
	}
	if t.largeCost > 0 {
		c.numbers = append(c.numbers, t.largeCost)
	}
	begin := len(c.numbers) + 2 // The plan comes before them.
	encoded := [4]byte{byte(lua.TypeNumber(it.Type)), byte(begin >> 8), byte(begin), byte(last)}
	c.terms, c.encoded, c.numbers = append(c.terms, t), append(c.encoded, encoded), append(c.numbers, numbers[:last+1]...)
	return encoded
}
