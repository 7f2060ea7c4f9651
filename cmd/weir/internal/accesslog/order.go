package accesslog

import (
	"container/heap"
	"errors"
	"io"
	"time"
)

// maxDisorder is how much earlier than the lines before it a line may be. Servers write a
// line when its request ends, and some give it the time at which the request began.
const maxDisorder = 5 * time.Minute

// ordered reads one log in order of time.
type ordered struct {
	name    string
	lines   *lines
	parser  parser
	skipped *Skipped

	waiting entryHeap
	// settled is the time up to which no more lines are expected. It follows the last line
	// and not the latest, so one line from a wrong clock does not make all the others late.
	settled time.Time
	// head is the log's earliest entry that has not been taken, or nil at its end.
	head *Entry
}

// advance moves head to the next entry.
func (o *ordered) advance() error {
	for len(o.waiting) == 0 || o.waiting[0].entry.Time.After(o.settled) {
		if err := o.readLine(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	if o.head = nil; len(o.waiting) > 0 {
		o.head = heap.Pop(&o.waiting).(*Entry)
	}
	return nil
}

func (o *ordered) readLine() error {
	line, err := o.lines.next()
	if errors.Is(err, errTooLong) || errors.Is(err, errCutOff) {
		o.skipped.add(o.name, o.lines.number, err)
		return nil
	}
	if err != nil || line == "" {
		return err
	}
	switch e, err := o.parser.parse(line); {
	case err != nil:
		o.skipped.add(o.name, o.lines.number, err)
	case o.head != nil && e.Time.Before(o.head.Time):
		o.skipped.add(o.name, o.lines.number, errLate)
	default:
		o.settled = e.Time.Add(-maxDisorder)
		heap.Push(&o.waiting, queued{e.Time.UnixNano(), o.lines.number, e})
	}
	return nil
}

// queued keeps what orders an entry beside it, since following a pointer for each
// comparison took a fifth of a replay's time.
type queued struct {
	unixNano, line int64
	entry          *Entry
}

// entryHeap has the earliest entry first, and of equal times the first in the file.
type entryHeap []queued

func (h entryHeap) Len() int      { return len(h) }
func (h entryHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *entryHeap) Push(q any)   { *h = append(*h, q.(queued)) }

func (h entryHeap) Less(i, j int) bool {
	return h[i].unixNano < h[j].unixNano || h[i].unixNano == h[j].unixNano && h[i].line < h[j].line
}

func (h *entryHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last].entry
	(*h)[last], *h = queued{}, (*h)[:last]
	return e
}
