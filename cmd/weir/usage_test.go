package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func billed(key string, cost int64) core.Check {
	return core.Check{Name: "api", Key: key, Limit: core.Quota{Max: 100, Per: core.Lifetime}, Cost: cost, History: core.History{Days: 400}}
}

type usageOutput struct{ Clients []usageEntry }

func (term terminal) usage(flags string) (output usageOutput) {
	term.t.Helper()
	assert.OK(term.t, json.Unmarshal([]byte(term.ok("weir usage --json "+flags)), &output))
	return output
}

// startSelling has acme and initech use a rule in March 2031, in Berlin, with no Live.
func startSelling(t *testing.T) (terminal, *core.Limiter) {
	t.Parallel()
	server := redistest.Start(t)
	store := redistest.On(server.Client())
	limiter, err := core.New(store.Client, core.Options{ShowKeys: []string{"api"}, Timeout: time.Minute})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, limiter.Close()) })
	berlin, err := time.LoadLocation("Europe/Berlin")
	assert.OK(t, err)
	for _, step := range []struct {
		after time.Duration
		check core.Check
	}{{0, billed("acme", 3)}, {28 * day, billed("acme", 30)}, {0, billed("initech", 80)}, {23 * time.Hour, billed("acme", 5)}} {
		store.Advance(step.after)
		step.check.History.Zone = berlin
		_, err := limiter.Allow(t.Context(), step.check)
		assert.OK(t, err)
	}
	return newTerminal(t, server.Addr), limiter
}

func TestUsage(t *testing.T) {
	term, _ := startSelling(t)
	assert.Equal(t, "the list", term.ok("weir usage --rule api --month 2031-03"), `UNITS  RELATIVE      USED NOW         DIGEST            KEY
   80  [##########]  80 of 100 (80%)  TNwaQgf0WwPTw5Io  initech
   33  [####......]  38 of 100 (38%)  giszrYfBSKCiClun  acme
In all: 113 units by 2 clients under api from 2031-03-01 to 2031-03-31.
`)
	assert.Equal(t, "one client", term.ok("weir usage acme --rule api --from 2031-03-03 --to 2031-04-01"), `DAY         UNITS  RELATIVE
2031-03-03  3      [###...........................]
2031-03-31  30     [##############################]
2031-04-01  5      [#####.........................]
In all: 38 units under api from 2031-03-03 to 2031-04-01.
Its current period has 38 of 100 (38%).
`)
	assert.Equal(t, "JSON", fmt.Sprint(term.usage("--rule api --month 2031-04")), "{[{acme giszrYfBSKCiClun 5 38 100 [{2031-04-01 5}]}]}")
	assert.Equal(t, "CSV", term.ok("weir usage --digest giszrYfBSKCiClun --rule api --month 2031-04 --csv"), "key,digest,day,units\nacme,giszrYfBSKCiClun,2031-04-01,5\n")
	assert.Equal(t, "over", fmt.Sprint(term.usage("--rule api --over 80%")), "{[{initech TNwaQgf0WwPTw5Io 0 80 100 []}]}")
	assert.Contains(t, term.ok("weir usage --rule api --over 81"), "No client has used 81%")
	assert.Contains(t, term.ok("weir usage --rule api --month 2031-02"), "No use is recorded")
	assert.Contains(t, term.ok("weir usage --rule api --month 2031-02 --json"), `"clients": [`)
	assert.Contains(t, term.ok("weir usage acne --rule api"), "No use is recorded for acne")
	_, stderr, _ := term.run("weir usage --rule apj --csv")
	assert.Contains(t, stderr, "no client has a history under apj")
}

func TestASpanInEverySpelling(t *testing.T) {
	term, _ := startSelling(t)
	wanted := term.ok("weir usage --rule api --month 2031-03")
	for _, span := range []string{
		"--month 2031-3", "--month ' 2031/03 '", "--month 03/2031", "--month 'march 2031'", "--from 2031-3-1 --to 31.03.2031",
		"--from 20310301 --to 'Mar 31, 2031'", "--from 2031-03-01T00:00:00+01:00 --to '31 MARCH 2031'",
	} {
		assert.Equal(t, span, term.ok("weir usage --rule api "+span), wanted)
	}
	for flags, hint := range map[string]string{
		"":                           "--rule",
		"--rule 'a b'":               "Name must be",
		"--rule api --month 2031-13": "not a month",
		"--rule api --month ''":      "not a month",
		"--rule api --month 2031-03 --to 2031-03-09":   "not both",
		"--rule api --from 2031-02-30":                 "not a date",
		"--rule api --from 03/04/2031":                 "could come first",
		"--rule api --from '2031-03-04 18:00'":         "whole days",
		"--rule api --from 2031-03-04 --to 2031-03-03": "before it begins",
		"--rule api --to 2031-03-03":                   "needs --from",
		"--rule api --over 0.8":                        "whole number",
		"--rule api --over 80 acme":                    "no KEY",
		"--rule api --csv --json":                      "not both",
		"--rule api 10.0.0.0/8":                        "one address",
	} {
		term.fails("weir usage "+flags, exitWrongCall, hint)
	}
}

func TestAKeyStaysText(t *testing.T) {
	term, limiter := startSelling(t)
	cells := map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "  =1": "'  =1", "-x": "'-x", "@SUM(A1)": "'@SUM(A1)", "\t=1": `\t=1`, "a;=1": "a;'=1", "'a": "''a", "\x1b[2J": `\x1b[2J`,
		"007": "'007", "1e5": "'1e5", "2031-03": "'2031-03", "12345678901234567": "'12345678901234567",
		"1001": "1001", "192.0.2.1": "192.0.2.1", `a,"b"`: `a,"b"`, "müller@example.com": "müller@example.com",
	}
	for key := range cells {
		_, err := limiter.Allow(t.Context(), billed(key, 1))
		assert.OK(t, err)
	}
	const flags = "--rule api --from 2031-03-01 --to 2031-04-30"
	rows, err := csv.NewReader(strings.NewReader(term.ok("weir usage --csv " + flags))).ReadAll()
	assert.OK(t, err)
	clients := term.usage(flags).Clients
	assert.Equal(t, "rows", len(rows), 3+len(cells))
	for i, row := range rows[3:] {
		assert.Equal(t, "the cell of "+clients[i+2].Key, row[0], cells[clients[i+2].Key])
	}
	assert.Equal(t, "a control character is printed", strings.Contains(term.ok("weir usage "+flags)+term.ok("weir usage --json "+flags), "\x1b"), false)
}

func TestUsageNeedsAKeyBehindAProxy(t *testing.T) {
	t.Parallel()
	proxy := redistest.ShardingProxy{Servers: []*redistest.Server{redistest.Start(t), redistest.Start(t)}}.Start(t)
	term := newTerminal(t, proxy)
	liveApp(t, redistest.Closing(t, redis.NewClient(&redis.Options{Addr: proxy})), term, "--sharded", billed("acme", 7))
	term.fails("weir usage --rule api --sharded", exitFailure, "cannot list its keys, so weir usage needs a KEY")
	assert.Equal(t, "units", term.usage("acme --rule api --from 2020-01-01").Clients[0].Units, 7)
}

func TestTheCommandKnowsPrepaidUnitsAndChains(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")
	term := newTerminal(t, server.Addr)
	limiter := liveApp(t, server.Client(), term, "", apiCheck)
	term.ok("weir status")
	term.fails("weir usage --rule api", exitWrongCall, "keeps no history")
	term.fails("weir usage --rule apj", exitWrongCall, "nearest: api")

	included, prepaid := billed("alice", 100), billed("alice", 0)
	included.Name, included.Limit, prepaid.Name, prepaid.OverflowOf = "included", core.Quota{Max: 1, Per: core.Day}, "prepaid", "included"
	_, err := limiter.Allow(t.Context(), included, prepaid)
	assert.OK(t, err)
	redistest.Eventually(t, "the rules are published", func() bool { return strings.Contains(term.ok("weir rules"), "100 in all") })
	assert.Contains(t, term.ok("weir show alice --rule prepaid"), "100 in all", "FULL")
	term.fails("weir set alice --rule prepaid --shadow", exitWrongCall, "cannot be a shadow")
	term.ok("weir grant alice 5 --rule prepaid --for 1h")
	assert.Contains(t, term.ok("weir grant alice 5 --rule prepaid"), "until it is undone")
	included.Key, included.Limit, included.Cost = "bob", core.Quota{Per: core.Lifetime}, 1
	_, err = limiter.Allow(t.Context(), included)
	assert.OK(t, err)
	redistest.Eventually(t, "the plan without it is published", func() bool { return strings.Contains(term.ok("weir rules --rule included"), "0 in all") })
	assert.Contains(t, term.ok("weir grant alice 5 --rule included"), "It ends in")
	assert.Equal(t, "that plan is shown", strings.Contains(term.ok("weir show alice --rule included"), "in all"), false)
	stdout, _, status := term.run("weir status")
	assert.Equal(t, "faults, and the status", fmt.Sprint(strings.Count(stdout, "a History or a Lifetime quota is kept here"), status), "2 1")
}
