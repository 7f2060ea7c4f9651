package local

import (
	"context"

	"github.com/weir/weir/core/internal/counter"
)

// isRecorded reports whether an op adds to an item's history.
func isRecorded(op counter.Op, it *counter.Item, o *counter.Outcome) bool {
	return it.History != nil && it.History.Cost > 0 && !o.Bypassed && (op == counter.OpAllow || op == counter.OpCharge)
}

// doRecorded runs an op with each history as one more item of the call, so that it is charged
// in the same script, and only if the call passes.
func (s *Store) doRecorded(ctx context.Context, op counter.Op, items []counter.Item, outcomes []counter.Outcome) {
	all, answers := make([]counter.Item, 0, 2*len(items)), make([]counter.Outcome, 0, 2*len(items))
	for i := range items {
		it := &items[i]
		all, answers = append(all, *it), append(answers, outcomes[i])
		if isRecorded(op, it, &outcomes[i]) {
			all, answers = append(all, it.HistoryItem()), append(answers, counter.Outcome{})
		}
	}
	s.do(ctx, op, all, answers)
	for i := range items {
		it, o := &items[i], &outcomes[i]
		recorded := isRecorded(op, it, o)
		*o, all, answers = answers[0], all[1:], answers[1:]
		if recorded {
			s.joinHistory(ctx, it, o, all[:1], &answers[0])
			all, answers = all[1:], answers[1:]
		}
	}
}

// joinHistory adds the outcome of a history to that of its check.
func (s *Store) joinHistory(ctx context.Context, it *counter.Item, o *counter.Outcome, history []counter.Item, recorded *counter.Outcome) {
	if it.Storage == counter.NotStored || recorded.Source == counter.Nobody {
		o.Source, o.Err, o.At = recorded.Source, recorded.Err, recorded.At
	}
	switch {
	case recorded.Units == 0:
	case o.FailedOpen():
		s.Refund(ctx, history, []counter.Charge{recorded.Charge()})
	default:
		o.Recorded = new(recorded.Charge())
	}
}

// countHistory is countOne for a history. Beside Redis it needs no share, since it denies nothing.
func (s *Store) countHistory(op counter.Op, it *counter.Item, o *counter.Outcome, charge bool, now int64) {
	counted := counter.Apply(op, it, nil, charge, now)
	if sh := s.table.shard(it.ID); s.Redis == nil && (counted.Units > 0 || sh.find(it.ID) != nil) {
		e := sh.entry(it.ID, now)
		counted = counter.Apply(op, it, &e.share, charge, now)
		e.keep(it, &counted, 0)
	}
	o.Standing, o.Units, o.Stamp, o.Page = counted.Standing, counted.Units, counted.Stamp, counted.Page
}
