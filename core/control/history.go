package control

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/live"
	"github.com/weir/weir/core/internal/remote/wire"
)

// HistoryQuery says which histories to read.
type HistoryQuery struct {
	_ struct{}

	// Name is the check's.
	Name string
	// Client is the only one to read. If it is zero, all are, which needs a server that can list its keys.
	Client Client
	// From is the first day, and To the one after the last. Only their dates count, since each history has
	// its own zone. If both are zero, the span is this month in that zone.
	From, To time.Time
	// Over, if set, chooses the clients that have now used at least this percentage of their capacity,
	// also those with no use in the span.
	Over int64
	// Progress, if set, is told how many clients have been read. Until all have been found, total is zero,
	// and done is those found so far.
	Progress func(done, total int)
}

// ClientHistory is one client's use in a span.
type ClientHistory struct {
	_ struct{}

	// Digest stands for the client.
	Digest string
	// Key is set if the query has it, or if the application lists the name in [core.Options.ShowKeys]
	// and the key is at most 128 bytes.
	Key string
	// Days are those with any use, oldest first, and Units is their sum.
	Days  []core.DayUsage
	Units int64
	// Used is what counts now, in the client's current period. Max is the capacity that it had when it was last
	// billed. Both are zero under Unlimited.
	Used, Max int64
}

// History yields each client that has any use in a span, once and in no order. It reads what checks with
// a [core.History] have stored, and does not need [core.Options.Live]. A month is whole
// for as long as its last day is kept. An error ends the sequence, and
// means that clients may be missing from it.
func (c *Control) History(ctx context.Context, q HistoryQuery) iter.Seq2[ClientHistory, error] {
	return func(yield func(ClientHistory, error) bool) {
		if q.Progress == nil {
			q.Progress = func(int, int) {}
		}
		e := &export{Control: c, HistoryQuery: q, now: time.Now(), zones: map[zoneName]*time.Location{}, limits: map[counter.Plan]counter.Limit{}}
		if err := e.run(ctx, func(h ClientHistory) bool { return yield(h, nil) }); err != nil {
			yield(ClientHistory{}, failure(ctx, err))
		}
	}
}

// export is one run of History.
type export struct {
	*Control
	HistoryQuery
	now time.Time
	// first and last are the months that can have days of the span.
	first, last counter.Month

	// Most clients have the same few of these, and each takes long to make.
	zones  map[zoneName]*time.Location
	limits map[counter.Plan]counter.Limit
}

type zoneName struct {
	name   string
	offset int
}

// clientPages is a client, and the pages to read of it, oldest first.
type clientPages struct {
	client counter.Digest
	months []counter.Month
}

// keysAtOnce is about how many commands share a pipeline.
const keysAtOnce = 1000

func (e *export) run(ctx context.Context, yield func(ClientHistory) bool) error {
	if err := e.validate(); err != nil {
		return err
	}
	if err := e.checkRing(ctx); err != nil && !live.IsRefusal(err) {
		return err
	}
	stores, err := e.findClients(ctx)
	if err != nil {
		return err
	}
	done, total := 0, 0
	for _, s := range stores {
		total += len(s.clients)
	}
	for _, s := range stores {
		for batch := range e.batches(s.clients) {
			histories, err := e.read(ctx, s.rdb, batch)
			if err != nil {
				return err
			}
			for _, h := range histories {
				if e.chooses(&h) && !yield(h) {
					return nil
				}
			}
			done += len(batch)
			e.Progress(done, total)
		}
	}
	return e.checkRingIsWhole()
}

func (e *export) validate() error {
	if err := (core.Check{Name: e.Name, Key: "sample", Limit: core.Unlimited{}}).Validate(); err != nil {
		return err
	}
	switch from, to := dateOf(e.From), dateOf(e.To); {
	case e.Over < 0 || e.Over > live.MaxPercent:
		return fmt.Errorf("%w query: Over is %d, and must be from 0 to %d", core.ErrInvalid, e.Over, live.MaxPercent)
	case e.From.IsZero() && e.To.IsZero():
		e.first, e.last = counter.MonthOf(e.now.UTC().AddDate(0, 0, -1)), counter.MonthOf(e.now.UTC().AddDate(0, 0, 1))
	case !from.Before(to):
		return fmt.Errorf("%w span: it runs from %s until %s, and must have at least one day", core.ErrInvalid, from.Format(time.DateOnly), to.Format(time.DateOnly))
	default:
		e.first = max(counter.MonthOf(from), e.oldestPage())
		e.last = min(counter.MonthOf(to.AddDate(0, 0, -1)), e.first+120) // No page is ten years ahead.
	}
	return nil
}

// oldestPage returns the first month whose page may not have expired.
func (e *export) oldestPage() counter.Month {
	return counter.MonthOf(e.now.AddDate(0, 0, -counter.MaxHistoryDays-7))
}

func dateOf(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

func (e *export) chooses(h *ClientHistory) bool {
	if e.Over > 0 {
		return h.Used > 0 && h.Used*100 >= e.Over*h.Max
	}
	return h.Units > 0
}

// batches yields the pages to read: those of the span, and the newest, whose label is the latest.
func (e *export) batches(clients map[counter.Digest]months) iter.Seq[[]clientPages] {
	return func(yield func([]clientPages) bool) {
		var batch []clientPages
		keys := 0
		for client, has := range clients {
			pages := clientPages{client: client}
			for m := has.oldest; m <= has.newest; m++ {
				if e.first <= m && m <= e.last || m >= has.labelled {
					pages.months = append(pages.months, m)
				}
			}
			batch, keys = append(batch, pages), keys+len(pages.months)
			if keys >= keysAtOnce {
				if !yield(batch) {
					return
				}
				batch, keys = nil, 0
			}
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}
}

// read returns the histories of some clients: first their pages, and then the counters that those name.
func (e *export) read(ctx context.Context, rdb redis.Cmdable, batch []clientPages) ([]ClientHistory, error) {
	var keys []string
	for _, each := range batch {
		for _, month := range each.months {
			keys = append(keys, wire.PageKey(e.opts.Prefix, e.Name, each.client, month))
		}
	}
	values, err := readEach(ctx, rdb, keys)
	if err != nil {
		return nil, err
	}
	histories, limits, keys := make([]ClientHistory, len(batch)), make([]counter.Limit, len(batch)), nil
	for i, each := range batch {
		histories[i], limits[i] = e.historyOf(each, values[:len(each.months)])
		values = values[len(each.months):]
		if limits[i] != nil {
			keys = append(keys, wire.Key(e.opts.Prefix, &counter.Item{Name: e.Name, ID: counter.ID{Client: each.client}, Shape: limits[i].Shape()}))
		}
	}
	if values, err = readEach(ctx, rdb, keys); err != nil {
		return nil, err
	}
	for i, limit := range limits {
		if limit != nil {
			histories[i].Used = min(limit.Read(&counter.State{Record: counter.ParseRecord(values[0])}, time.Now().UnixMicro()).Used, counter.MaxUsed)
			values = values[1:]
		}
	}
	return histories, nil
}

// historyOf reads a client's stored pages. The limit is that of its counter, or nil if it has none.
func (e *export) historyOf(of clientPages, values []string) (ClientHistory, counter.Limit) {
	result, pages := ClientHistory{Digest: live.FormatDigest(of.client), Key: e.Client.Key}, make([]*counter.Page, len(values))
	var latest *counter.History
	for i, value := range slices.Backward(values) {
		page, label := counter.ParsePage(value)
		if latest == nil && page != nil {
			if h, err := counter.ParseLabel(label, e.locate); err == nil {
				latest = &h
			}
		}
		pages[i] = page
	}
	if latest == nil {
		return result, nil
	}
	from, to := dateOf(e.From), dateOf(e.To)
	if e.To.IsZero() {
		month := latest.MonthAt(e.now.UnixMicro())
		from, to = month.Date(1), (month + 1).Date(1)
	}
	for i, page := range pages {
		for day, units := range latest.DaysOf(of.months[i], page) {
			if date := dateOf(day); !date.Before(from) && date.Before(to) {
				result.Days, result.Units = append(result.Days, core.DayUsage{Day: day, Units: units}), result.Units+units
			}
		}
	}
	result.Key, result.Max = cmp.Or(result.Key, latest.Key), latest.Plan.Max
	return result, e.limitOf(latest.Plan)
}

func (e *export) locate(name string, offset int) *time.Location {
	key := zoneName{name, offset}
	if e.zones[key] == nil {
		e.zones[key] = counter.Locate(name, offset)
	}
	return e.zones[key]
}

// limitOf returns nil for a plan that has no counter, or is of a type from a later version.
func (e *export) limitOf(plan counter.Plan) counter.Limit {
	const mostPlans = 1000
	limit, known := e.limits[plan]
	if !known {
		if decoded, err := plan.Limit(); err == nil && decoded.Shape().Storage == counter.InRecord {
			limit = decoded
		}
		if len(e.limits) < mostPlans {
			e.limits[plan] = limit
		}
	}
	return limit
}

// readEach returns the value of each key, or "". A command has one key, so that it works through
// any proxy, and while a Cluster moves its slot.
func readEach(ctx context.Context, rdb redis.Cmdable, keys []string) ([]string, error) {
	return step(ctx, func(ctx context.Context) ([]string, error) {
		pipe, replies, values := rdb.Pipeline(), make([]*redis.SliceCmd, len(keys)), make([]string, len(keys))
		for i, key := range keys {
			replies[i] = pipe.MGet(ctx, key)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return nil, err
		}
		for i, reply := range replies {
			for _, value := range reply.Val() {
				values[i], _ = value.(string)
			}
		}
		return values, nil
	})
}
