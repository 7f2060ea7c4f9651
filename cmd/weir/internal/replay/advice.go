package replay

import (
	"context"
	"log/slog"
	"slices"
	"strings"
)

// advice is a log handler that keeps what the gate and the key functions warn of, once each.
type advice struct{ messages []string }

var inPolicyTerms = strings.NewReplacer("weir: ", "", "keyfunc.IPOptions.TrustedProxies", "trusted_proxies")

func (a *advice) Handle(_ context.Context, record slog.Record) error {
	message := inPolicyTerms.Replace(record.Message)
	record.Attrs(func(attr slog.Attr) bool {
		if attr.Key == "rule" {
			message = "rule " + attr.Value.String() + ": " + message
		}
		return true
	})
	if !slices.Contains(a.messages, message) {
		a.messages = append(a.messages, message)
	}
	return nil
}

func (*advice) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (a *advice) WithAttrs([]slog.Attr) slog.Handler             { return a }
func (a *advice) WithGroup(string) slog.Handler                  { return a }
