package wire

import (
	"errors"
	"slices"
	"strconv"
	"strings"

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
	// record is the counter as the script found it, if it is kept in one. For a Lockout it is the level.
	record counter.Record
	// page is what a peek found of a history.
	page *counter.Page
	// Any other counter is reported as the script left it.
	used, reset, refill, wait, stamp int64
}

// reader takes the parts of a reply, which have a space between them. After one that is malformed, ok is false.
type reader struct {
	rest string
	more bool // a part follows, be it an empty one
	ok   bool
}

// take returns the next n bytes.
func (r *reader) take(n int) (part string) {
	if r.ok = r.ok && r.more && n >= 0 && n <= len(r.rest); !r.ok {
		return ""
	}
	part = r.rest[:n]
	r.rest, r.more = strings.CutPrefix(r.rest[n:], " ")
	return part
}

func (r *reader) number() int64 {
	text, _, _ := strings.Cut(r.rest, " ")
	number, err := strconv.ParseInt(r.take(len(text)), 10, 64)
	r.ok = r.ok && err == nil
	return number
}

// record takes a record, which may be empty. Only its first 12 bytes can hold a space.
func (r *reader) record() counter.Record {
	const fixed = 12
	length := 0
	if len(r.rest) >= fixed && r.rest[0] != ' ' {
		digits, _, _ := strings.Cut(r.rest[fixed:], " ")
		length = fixed + len(digits)
	}
	return counter.ParseRecord(r.take(length))
}

// call reads the answers to the rows of one call.
func (r *reader) call(op counter.Op, items []counter.Item, hits []byte, answers []answer) {
	for i := range items {
		a := &answers[i]
		a.count = int64(hits[i])
		// No record begins with a printable character.
		if r.rest != "" && r.rest[0] > ' ' {
			a.count = r.number()
		}
		switch {
		case a.count == failed:
			answers[0].err = callError(r.take(int(r.number())))
		case items[i].Storage == counter.InRecord:
			a.record = r.record()
		case items[i].Storage == counter.InPages && op == counter.OpPeek:
			a.page, _ = counter.ParsePage(r.take(int(a.count)))
			a.count = 1
		case items[i].Storage == counter.InPages:
			r.take(0)
		default:
			for _, number := range [...]*int64{&a.used, &a.reset, &a.refill, &a.wait, &a.stamp} {
				*number = r.number()
			}
			if items[i].Memory > 0 {
				a.record.A, a.record.Time = r.number(), r.number()
			}
		}
	}
}

// Decode sets the outcomes or the error of each of the run's calls, and returns Redis's time.
func (c *Codec) Decode(r *Run, reply string) (now int64, err error) {
	c.answers = append(c.answers[:0], make([]answer, len(r.hits))...)
	in, answers := reader{rest: reply, more: true, ok: true}, c.answers
	now = in.number()*counter.Second + in.number()
	unread := 0 // the first row whose answer has not been read
	for n, call := range r.Calls {
		if r.first[n] == unread {
			in.call(call.Op, call.Items, r.hits[unread:], answers[unread:])
			unread += len(call.Items)
		}
	}
	if !in.ok || in.more || in.rest != "" {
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
		case it.Storage == counter.InPages:
			*o = counter.Apply(c.Op, it, nil, allowed || c.Op != counter.OpAllow, now)
			o.Page = a.page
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
		free := *it
		free.Cost, scratch.Record = 0, a.record
		o.Standing = counter.Apply(counter.OpPeek, &free, scratch, false, now).Standing
		o.Stamp = counter.Apply(op, it, scratch, true, now).Stamp
	}
	return o
}

func (a *answer) ofCollection(op counter.Op, it *counter.Item, now int64) counter.Outcome {
	o := counter.Outcome{Stamp: a.stamp, Standing: counter.Standing{
		Reading: counter.Reading{Used: a.used, Reset: a.reset}, Max: it.Max, Refill: a.refill, Wait: a.wait, Record: a.record, At: now,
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
