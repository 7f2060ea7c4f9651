package owed_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/owed"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// queue is a store whose calls wait until it is closed, and then fail unsent.
type queue chan struct{}

func (q queue) Do(_ context.Context, _ counter.Op, _ []counter.Item, outcomes []counter.Outcome) {
	<-q
	for i := range outcomes {
		outcomes[i].Err = counter.ErrClosed
	}
}

type shapeless struct{ counter.Limit }

func (shapeless) Shape() counter.Shape { return counter.Shape{} }

func TestAWriteBackThatFailsAfterCloseIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log redistest.Log
		store := make(queue)
		l := owed.New(owed.Config{
			Redis: store, Down: func(*counter.Item) error { return nil }, Now: func() int64 { return 0 }, Capacity: 1, Logger: log.Logger(),
		})
		l.Add(&counter.Item{Limit: shapeless{}}, shapeless{}, &counter.Outcome{Units: 4, Reading: counter.Reading{Used: 4, Reset: 1}})
		time.Sleep(time.Second) // The writer has taken the units by now.
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		l.Close(ctx)
		close(store)
		synctest.Wait()
		assert.Equal(t, "totals", l.Totals(), owed.Totals{Dropped: 4})
		assert.Equal(t, "log lines", len(log.Lines("was closed")), 1)
	})
}
