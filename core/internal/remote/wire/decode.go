package wire

import (
	"errors"
	"slices"

	"github.com/weir/weir/core/internal/counter"
)

// These stand in the reply for a count.
const (
	failed   = -1 // The call did not finish.
	repeated = -2 // It is a write-back that Redis had already counted.
)

var errBadReply = errors.New("the script's reply is malformed")

// answer is the reply for one row.
type answer struct {
	err error
	// count is how many of the row's hits fit. In a refund or a restore of a
	// collection, it is the units that were moved.
	count int64
	// record is the counter as the script found it, if it is kept in one.
	record counter.Record
	// Any other counter is reported as the script left it.
	used, reset, refill, wait, stamp int64
}

// reader takes values from a reply. After one of the wrong type, ok is false.
type reader struct {
	rest []any
	ok   bool
}

func next[T int64 | string](r *reader) (value T) {
	if r.ok = r.ok && len(r.rest) > 0; r.ok {
		value, r.ok = r.rest[0].(T)
		r.rest = r.rest[1:]
	}
	return value
}

// call reads the answers to the rows of one call.
func (r *reader) call(items []counter.Item, answers []answer) {
	for i := range items {
		a := &answers[i]
		if a.count = next[int64](r); a.count == failed {
			a.err = callError(next[string](r))
			return
		}
		if items[i].Storage == counter.InRecord {
			a.record = counter.ParseRecord(next[string](r))
			continue
		}
		for _, number := range [...]*int64{&a.used, &a.reset, &a.refill, &a.wait, &a.stamp} {
			*number = next[int64](r)
		}
	}
}

// Decode sets the outcomes or the error of each of the run's calls, and returns Redis's time.
func (c *Codec) Decode(r *Run, reply []any) (now int64, err error) {
	c.answers = append(c.answers[:0], make([]answer, r.rows)...)
	in, answers := reader{reply, true}, c.answers
	now = next[int64](&in)
	unread := 0 // the first row whose answer has not been read
	for n, call := range r.Calls {
		if r.first[n] == unread {
			in.call(call.Items, answers[unread:])
			unread += len(call.Items)
		}
	}
	if !in.ok {
		return 0, errBadReply
	}
	for n, call := range r.Calls {
		own := answers[r.first[n]:][:len(call.Items)]
		if call.Err = own[0].err; call.Err == nil && call.Op != counter.OpPing {
			call.setOutcomes(own, &c.state, now)
		}
	}
	return now, nil
}

// setOutcomes turns a call's answers into its outcomes.
func (c *Call) setOutcomes(answers []answer, scratch *counter.State, now int64) {
	allowed := c.Op == counter.OpAllow
	for i := range answers {
		allowed = allowed && (answers[i].count > 0 || c.Items[i].Shadow)
	}
	c.Outcomes = slices.Grow(c.Outcomes[:0], len(c.Items))[:len(c.Items)]
	for i := range answers {
		it, a, o := &c.Items[i], &answers[i], &c.Outcomes[i]
		fits := a.count > 0
		switch {
		case a.count == repeated:
			*o = a.ofRepeat(c.Op, it, scratch, now)
		case it.Storage == counter.InRecord:
			// The verdict is the script's. Merely sending the figures too would cost Redis an eighth
			// more, so the limit's Go twin works them out from the record that the script found.
			scratch.Record = a.record
			*o = counter.Apply(c.Op, it, scratch, allowed && fits, now)
			a.record, a.count = scratch.Record, max(a.count-1, 0) // for the next hit that shares the row
		default:
			*o = a.ofCollection(c.Op, it, now)
		}
		o.Source, o.Denied = counter.Redis, c.Op.Judges() && !fits
		if o.Denied {
			o.Wait = max(o.Wait, 1)
		} else {
			o.Wait = 0
		}
	}
}

// ofRepeat returns the counter as it stands, with the charge that the first try made.
func (a *answer) ofRepeat(op counter.Op, it *counter.Item, scratch *counter.State, now int64) counter.Outcome {
	a.count = it.Cost
	o := a.ofCollection(op, it, now)
	if it.Storage == counter.InRecord {
		scratch.Record = a.record
		o.Standing = counter.Look(it, scratch, 0, now).Standing
		o.Stamp = counter.Apply(op, it, scratch, true, now).Stamp
	}
	return o
}

func (a *answer) ofCollection(op counter.Op, it *counter.Item, now int64) counter.Outcome {
	o := counter.Outcome{Stamp: a.stamp, Standing: counter.Standing{
		Reading: counter.Reading{Used: a.used, Reset: a.reset}, Max: it.Max, Refill: a.refill, Wait: a.wait, At: now,
	}}
	switch {
	case op == counter.OpRefund:
		o.Units = -a.count
	case op == counter.OpRestore:
		o.Units = a.count
	case a.stamp != 0:
		o.Units = it.Cost
	}
	return o
}
