package counter

// look judges a cost against a counter, and changes nothing.
func look(it *Item, s *State, cost, now int64) Outcome {
	o := Outcome{Standing: Standing{Reading: it.Limit.Read(s, now), Max: it.Max, Record: s.Record, At: now}}
	if o.Used > 0 {
		o.Refill = it.Limit.Wait(s, o.Remaining()+1, now)
	}
	o.Denied = o.Used+cost > it.Max
	if o.Denied && cost <= it.Max { // No wait would make a larger cost fit.
		o.Wait = it.Limit.Wait(s, cost, now)
	}
	return o
}

// Apply runs an op on a counter. OpAllow charges only if charge is true and the cost fits.
func Apply(op Op, it *Item, s *State, charge bool, now int64) Outcome {
	if it.Storage == InPages {
		return it.Limit.(History).apply(op, it, s, charge, now)
	}
	if mender, ok := it.Limit.(Mender); ok {
		mender.Mend(s, now)
	}
	if leaser, ok := it.Limit.(Leaser); ok && op != OpPeek && op != OpRenew {
		leaser.Sweep(s, now)
	}
	var units, stamp int64
	switch op {
	case OpAllow, OpPeek:
		denied := it.Limit.Read(s, now).Used+it.Cost > it.Max
		if denied && op == OpAllow && it.Restarts {
			it.Limit.(Restarter).Restart(s, now)
		}
		if denied || !charge || op == OpPeek || it.Cost == 0 || it.Deferred {
			return look(it, s, it.Cost, now)
		}
		units, stamp = it.Cost, it.Limit.Charge(s, it, now)
	case OpCharge, OpRestore:
		units, stamp = force(op, it, s, now)
	case OpRefund:
		units = -it.Limit.Refund(s, it, now)
	case OpRenew:
		it.Limit.(Leaser).Renew(s, it, now)
	case OpBlock:
		it.Limit.(Blocker).Block(s, now)
	}
	o := look(it, s, 0, now)
	o.Units, o.Stamp, o.Denied, o.Wait = units, stamp, false, 0
	return o
}

// force adds units that are already spent, and returns how many it added.
func force(op Op, it *Item, s *State, now int64) (units, stamp int64) {
	if restorer, ok := it.Limit.(Restorer); ok && op == OpRestore {
		return restorer.Restore(s, it, now)
	}
	if it.Cost == 0 {
		return 0, 0
	}
	before := it.Limit.Read(s, now).Used
	stamp = it.Limit.Charge(s, it, now)
	return it.Limit.Read(s, now).Used - before, stamp
}

// Add returns a count with more units, and saturates.
func Add(count, units int64) int64 { return min(count+units, MaxUsed) }
