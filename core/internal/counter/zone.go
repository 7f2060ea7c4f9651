package counter

import (
	"encoding/json"
	"time"
)

// Zone is a Quota's time zone, in a form that can be published.
type Zone struct{ Place *time.Location }

// publishedZone has the current offset too, for a name that means nothing on another machine.
type publishedZone struct {
	Name   string `json:"name"`
	Offset int    `json:"offset"`
}

// MarshalJSON implements [json.Marshaler].
func (z Zone) MarshalJSON() ([]byte, error) {
	_, offset := time.Now().In(z.Place).Zone()
	return json.Marshal(publishedZone{z.Place.String(), offset})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (z *Zone) UnmarshalJSON(text []byte) error {
	var published publishedZone
	if err := json.Unmarshal(text, &published); err != nil {
		return err
	}
	z.Place = Locate(published.Name, published.Offset)
	return nil
}

// Locate returns a zone of which another machine gave the name, and an offset in seconds.
func Locate(name string, offset int) *time.Location {
	if place, err := time.LoadLocation(name); err == nil && name != "Local" && name != "" {
		return place
	}
	return time.FixedZone(name, offset)
}

// StartOfDay returns the first instant of a date. time.Date alone may land on
// either side of a midnight that is skipped or repeated.
func StartOfDay(year int, month time.Month, day int, zone *time.Location) int64 {
	midnight := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	// Walk the zone's spans of constant offset, from before the date can have begun.
	for t := midnight.Add(-24 * time.Hour).In(zone); ; {
		_, offset := t.Zone()
		_, spanEnds := t.ZoneBounds()
		start := midnight.Add(-time.Duration(offset) * time.Second)
		// Past a zone's last listed change, ZoneBounds can end a span early at a year's end.
		if !spanEnds.IsZero() && !spanEnds.After(t) {
			spanEnds = t.Add(time.Hour)
		}
		if spanEnds.IsZero() || start.Before(spanEnds) {
			return max(start.UnixMicro(), t.UnixMicro())
		}
		t = spanEnds
	}
}
