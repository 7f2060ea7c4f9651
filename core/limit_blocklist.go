package core

import "github.com/weir/weir/core/internal/counter"

// Blocklist charges nothing, and denies only while [Limiter.Block] is in force
// for the check's Name and Key.
type Blocklist struct{ _ struct{} }

func (Blocklist) arithmetic() (counter.Limit, *FieldError) { return blocklist{}, nil }

var blocklistKind = register[Blocklist, blocklist](counter.Kind{Type: "blocklist", Code: 'x', Storage: counter.InRecord, Locks: true, Quiet: true})

// blocklist's record is the end of the block. It has a capacity of 0, and a block
// uses one unit, so that even a cost of 0 does not fit.
type blocklist struct {
	uncounted
	// Length is that of the block to start.
	Length int64 `json:"length,omitempty"`
}

func (blocklist) Shape() counter.Shape { return counter.Shape{Kind: blocklistKind} }

func (l blocklist) Terms(int64) counter.Terms { return counter.Terms{l.Length} }

func (blocklist) Read(s *counter.State, now int64) counter.Reading {
	if ends := s.Time; ends > now {
		return counter.Reading{Used: 1, Reset: ends - now}
	}
	return counter.Reading{}
}

func (l blocklist) Wait(s *counter.State, _, now int64) int64 { return l.Read(s, now).Reset }

func (l blocklist) Block(s *counter.State, now int64) {
	s.Record = counter.Record{Time: now + l.Length}
}

func (l blocklist) Resize(int64, counter.Ratio) counter.Limit { return l }

func (blocklist) Inherit(s *counter.State, last *counter.Standing, _ func(int64) int64) {
	s.Record = last.Record
}
