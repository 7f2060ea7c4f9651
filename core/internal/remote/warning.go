package remote

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

// warning is a cause that is logged at most once a minute.
type warning struct{ logged atomic.Pointer[time.Time] }

func (w *warning) log(logger *slog.Logger, message string, attrs ...slog.Attr) {
	last := w.logged.Load()
	if (last == nil || time.Since(*last) >= time.Minute) && w.logged.CompareAndSwap(last, new(time.Now())) {
		logger.LogAttrs(context.Background(), slog.LevelWarn, message, attrs...)
	}
}
