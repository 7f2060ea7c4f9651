package counter

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Month counts months since the year 0.
type Month int32

// MonthOf returns the month of a time's own date.
func MonthOf(t time.Time) Month { return Month(12*t.Year() + int(t.Month()) - 1) }

// Date returns a day of the month, as a midnight in UTC.
func (m Month) Date(day int) time.Time {
	return time.Date(int(m/12), time.Month(m%12+1), day, 0, 0, 0, 0, time.UTC)
}

// MonthLayout is how a month is written in a key.
const MonthLayout = "2006-01"

// Page is one month of a history: the units of each day. In Redis it is a string, with six bytes
// for each day, big-endian, and then the history's label.
type Page [31]int64

const dayWidth = 6

// PageLength is that of a stored page, without its label.
const PageLength = dayWidth * len(Page{})

// Plan is as much of a check's limit as it takes to read its counter.
type Plan struct {
	Type           string
	Max, Per, Rate int64
}

func planOf(it *Item) Plan {
	p := Plan{Type: it.Type, Max: it.Max, Per: it.Per}
	if bucket, refills := it.Limit.(Refiller); refills {
		p.Rate = bucket.Refilled(it.Per)
	}
	return p
}

// Limit returns one that reads the counter as the plan's own would.
func (p Plan) Limit() (Limit, error) {
	// Each type takes the fields that it has. A Quota's stored window needs no zone.
	text, _ := json.Marshal(struct {
		Max, Burst, Per, Rate int64
		Zone                  publishedZone
	}{p.Max, p.Max, p.Per, p.Rate, publishedZone{Name: "UTC"}})
	return Decode(p.Type, text)
}

// Label returns what a page says of its history at a time, so that it can be read without the
// application. For example: 400 "Europe/Berlin" 3600 quota 1000 2678400000000 0 acme
func (h History) Label(at int64) string {
	_, offset := time.UnixMicro(at).In(h.Zone).Zone()
	text := append(strconv.AppendInt(make([]byte, 0, 128), h.Days, 10), ' ')
	text = append(strconv.AppendQuote(text, h.Zone.String()), ' ')
	text = append(append(strconv.AppendInt(text, int64(offset), 10), ' '), h.Plan.Type...)
	for _, number := range [...]int64{h.Plan.Max, h.Plan.Per, h.Plan.Rate} {
		text = strconv.AppendInt(append(text, ' '), number, 10)
	}
	return string(append(append(text, ' '), h.Key...))
}

// ParseLabel reads a label, and finds its zone with locate.
func ParseLabel(label string, locate func(name string, offset int) *time.Location) (h History, err error) {
	var zone string
	var offset int
	rest, p := strings.NewReader(label), &h.Plan
	if _, err := fmt.Fscanf(rest, "%d %q %d %s %d %d %d", &h.Days, &zone, &offset, &p.Type, &p.Max, &p.Per, &p.Rate); err != nil {
		return h, err
	}
	h.Zone, h.Key = locate(zone, offset), strings.Clone(strings.TrimPrefix(label[len(label)-rest.Len():], " "))
	return h, nil
}

var labelStart = regexp.MustCompile(`^\d+ "`)

// ParsePage returns a stored page and its label. A value that is not a page gives nil.
func ParsePage(value string) (page *Page, label string) {
	if len(value) < PageLength || !labelStart.MatchString(value[PageLength:]) {
		return nil, ""
	}
	page = new(Page)
	for i := range PageLength {
		page[i/dayWidth] = page[i/dayWidth]<<8 | int64(value[i])
	}
	return page, value[PageLength:]
}
