package counter

// Charge is units that were counted together, and go back together. A receipt's units, a
// hot key's credit and what is owed to Redis are all charges.
type Charge struct {
	// Units is negative if they are to be given back.
	Units int64
	// Stamp tells the counter which of its units these are: see each limit type.
	Stamp int64
	// Lapses is when they stop counting.
	Lapses int64
	// In is set if the units are part of another charge, whose Place and Stamp then apply.
	// That is how a receipt follows its units to Redis. Only package local may follow it.
	In    *Charge
	Place Place
	// Credit says that the units were bought ahead, and that no call has spent them.
	Credit bool
}

// Place says where a charge is counted.
type Place uint8

// The places of a charge.
const (
	InProcess Place = iota // only here: Redis will never hear of it, or never confirmed it
	Owed                   // here, and waiting to be written back
	Sent                   // on its way, with a reply still to come
	InRedis
)

// Charge returns what the operation charged.
func (o *Outcome) Charge() Charge {
	c := Charge{Units: o.Units, Stamp: o.Stamp, Lapses: o.At + o.Reset, In: o.In}
	if o.Source == Redis || o.Source == Credit {
		c.Place = InRedis
	}
	return c
}

// Joins reports whether two charges differ in nothing that a refund needs.
func (c *Charge) Joins(other *Charge) bool {
	return c.Stamp == other.Stamp && c.In == other.In && c.Place == other.Place
}
