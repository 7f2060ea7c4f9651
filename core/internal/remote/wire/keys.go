package wire

import (
	"encoding/base64"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/core/internal/counter"
)

// formatVersion names the layout of keys and values. Released layouts must stay readable.
const formatVersion = '1'

// Key returns, for example, "weir:1f1m{K9gGyX8OAK8aH8My}api". The client's digest is the
// hash tag, which puts all of its counters in one Cluster slot. No byte is spent on
// separators, because Redis stores up to 30 in its 32-byte allocation.
func Key(prefix string, it *counter.Item) string {
	key := append(make([]byte, 0, 128), prefix...)
	key = append(key, ':', formatVersion, it.Code)
	key = appendHashTag(appendPeriod(key, it.Per), it.ID.Client)
	return string(append(key, it.Name...))
}

// PageKey returns that of a month of a history, such as "weir:1h2031-03{K9gGyX8OAK8aH8My}api".
func PageKey(prefix, name string, client counter.Digest, month counter.Month) string {
	key := append(append(make([]byte, 0, 128), prefix...), pageMark...)
	return string(append(appendHashTag(month.Date(1).AppendFormat(key, counter.MonthLayout), client), name...))
}

const (
	pageMark     = ":" + string(formatVersion) + "h"
	lifetimeMark = ":" + string(formatVersion) + "q"
	anyHashTag   = "{????????????????}"
)

var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// PagePattern is for SCAN, and matches the pages of a name, or of all for "*".
func PagePattern(prefix, name string) string {
	return globEscapes.Replace(prefix) + pageMark + "????-??" + anyHashTag + name
}

// LifetimePattern is for SCAN, and matches the counters of quotas for life.
func LifetimePattern(prefix string) string {
	return globEscapes.Replace(prefix) + lifetimeMark + anyHashTag + "*"
}

// ParsePageKey reads a key that [PagePattern] has matched.
func ParsePageKey(prefix, key string) (client counter.Digest, month counter.Month, ok bool) {
	date, rest, _ := strings.Cut(strings.TrimPrefix(key, prefix+pageMark), "{")
	tag, _, _ := strings.Cut(rest, "}")
	first, badDate := time.Parse(counter.MonthLayout, date)
	digest, badTag := base64.RawURLEncoding.DecodeString(tag)
	if badDate != nil || badTag != nil || len(digest) != len(client) {
		return client, 0, false
	}
	return counter.Digest(digest), counter.MonthOf(first), true
}

var idKind, levelKind = counter.Kind{Code: 'd'}, counter.Kind{Code: 'v'}

// levelKey returns the key that says how many locks a Lockout's client has had.
func levelKey(prefix string, it *counter.Item) string {
	return Key(prefix, &counter.Item{Name: it.Name, ID: it.ID, Shape: counter.Shape{Kind: &levelKind, Per: it.Per}})
}

// idKey returns the key that says that a write-back is done. It is in its counter's slot.
func idKey(prefix string, it *counter.Item) string {
	return Key(prefix, &counter.Item{Name: strconv.FormatUint(it.Once.ID, 36), ID: it.ID, Shape: counter.Shape{Kind: &idKind}})
}

// HashTag returns the part of a client's keys that says where they are kept.
func HashTag(client counter.Digest) string { return string(appendHashTag(make([]byte, 0, 32), client)) }

func appendHashTag(key []byte, client counter.Digest) []byte {
	return append(base64.RawURLEncoding.AppendEncode(append(key, '{'), client[:]), '}')
}

var periodUnits = [...]struct {
	micros int64
	suffix string
}{{86_400e6, "d"}, {3_600e6, "h"}, {60e6, "m"}, {1e6, "s"}, {1e3, "ms"}, {1, "us"}}

// appendPeriod writes a period in the largest unit that divides it.
func appendPeriod(key []byte, per int64) []byte {
	for _, unit := range periodUnits {
		if per >= unit.micros && per%unit.micros == 0 {
			return append(strconv.AppendInt(key, per/unit.micros, 10), unit.suffix...)
		}
	}
	return key
}
