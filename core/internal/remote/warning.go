package remote

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/remote/wire"
)

// warning is a cause that is logged at most once a minute.
type warning struct{ logged atomic.Pointer[time.Time] }

func (w *warning) log(logger *slog.Logger, message string, attrs ...slog.Attr) {
	last := w.logged.Load()
	if (last == nil || time.Since(*last) >= time.Minute) && w.logged.CompareAndSwap(last, new(time.Now())) {
		logger.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
	}
}

// WarnOfDoubt says which history may be wrong, and by how much, so that an invoice can be looked over.
// It does not wait for the log.
func (s *Store) WarnOfDoubt(it *counter.Item, op counter.Op) {
	name, digest, units := it.Name, strings.Trim(wire.HashTag(it.ID.Client), "{}"), it.Cost
	s.Go(func() {
		s.Logger.Warn("weir: Redis never answered a change to a history, so that may be wrong by this much", "rule", name, "digest", digest, "op", op, "units", units)
	})
}
