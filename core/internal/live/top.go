package live

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
)

const (
	// TopLife is how long a minute's list is kept.
	TopLife = 2 * time.Hour
	// maxTallies bounds each of a process's two lists. A count is then too low by at most
	// one in this many of the minute's denials.
	maxTallies = 4000
)

// Tally is how often one rule denied one client.
type Tally struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Key is set only for the names in ShowKeys.
	Key    string `json:"key,omitempty"`
	Shadow bool   `json:"shadow,omitempty"`
	Count  int64  `json:"count"`
}

type tallied struct {
	name   string
	client counter.Digest
}

// summary finds the frequent members of a stream in bounded memory, as Misra and Gries did.
type summary struct {
	tallies map[tallied]*Tally
	total   int64
}

func (s *summary) add(it *counter.Item, shown bool) {
	s.total++
	who := tallied{it.Name, it.ID.Client}
	switch tally := s.tallies[who]; {
	case tally != nil:
		tally.Count++
	case len(s.tallies) < maxTallies:
		if tally = (&Tally{Name: it.Name, Count: 1}); shown && len(it.Key) <= counter.LongestShownKey {
			tally.Key = strings.Clone(it.Key) // It may be part of a large request.
		}
		if s.tallies == nil {
			s.tallies = make(map[tallied]*Tally)
		}
		s.tallies[who] = tally
	default:
		// This denial cancels one of each client's, which makes room and spares the frequent.
		for other, tally := range s.tallies {
			if tally.Count--; tally.Count == 0 {
				delete(s.tallies, other)
			}
		}
	}
}

// top counts the denials of the current minute. A shadow's have a summary of their own,
// so that they crowd out no real one.
type top struct {
	mu               sync.Mutex
	enforced, shadow summary
	minute           int64
	changed          bool
}

func (t *top) note(it *counter.Item, shadow, shown bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changed = true; shadow {
		t.shadow.add(it, shown)
	} else {
		t.enforced.add(it, shown)
	}
}

// take returns a minute's tallies, or nil if they are as it last returned them.
func (t *top) take(now time.Time) (minute int64, tallies []Tally) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changed {
		tallies = t.shadow.appendTo(t.enforced.appendTo([]Tally{}, false), true)
	}
	if minute, t.changed = t.minute, false; now.Unix()/60 != t.minute {
		t.enforced, t.shadow, t.minute = summary{}, summary{}, now.Unix()/60
	}
	return minute, tallies
}

// appendTo leaves out the counts that are within the summary's own error.
func (s *summary) appendTo(tallies []Tally, shadow bool) []Tally {
	for who, tally := range s.tallies {
		if tally.Count*maxTallies >= s.total {
			tallies = append(tallies, Tally{tally.Name, FormatDigest(who.client), tally.Key, shadow, tally.Count})
		}
	}
	return tallies
}

// publishTop replaces what a process has said of a minute.
func publishTop(ctx context.Context, rdb redis.Cmdable, key, process string, tallies []Tally) error {
	text, _ := json.Marshal(tallies) // It holds only numbers, booleans and strings.
	_, err := rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.HSet(ctx, key, process, text)
		pipe.Expire(ctx, key, TopLife)
		return nil
	})
	return err
}
