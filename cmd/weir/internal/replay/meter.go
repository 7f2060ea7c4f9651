package replay

import (
	"context"
	"math"
	"net/http"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

// meter follows one rule.
//
// A limit hides how far past it a client would have gone, which is what one needs to
// choose a better one. So each request first passes a copy of the rule that has all the
// room that its type allows, and that copy's count is the client's usage. A rule that takes
// overflow has no copy: its usage is what it was billed.
type meter struct {
	rule     gate.Rule
	uncapped *gate.Gate
	// links follow the rest of its chain, if it is the first link.
	links []*meter
	// first is that link, or else itself. queue is the longest Queue of the chain, if it is the first.
	first   *meter
	queue   time.Duration
	delays  delays
	clients clients

	requests, units, denied, withoutKey, unchecked int64

	measurement
	// lastBill is what the copy was last billed.
	lastBill int64
}

// measurement is of the request under way. key is empty if the rule does not apply to it.
type measurement struct {
	key   string
	usage int64
}

func newMeter(rule gate.Rule, maxClients int, newGate func(func(context.Context, core.Usage), ...gate.Rule) (*gate.Gate, error)) (m *meter, err error) {
	m = &meter{queue: rule.Queue, delays: delays{}, clients: clients{limit: maxClients, byKey: map[string]*Client{}}}
	rule.Queue = 0 // The gate would wait on a real clock.
	m.rule, m.first = rule, m
	if rule.OverflowOf != "" {
		return m, nil
	}
	roomy := rule
	roomy.Shadow, roomy.Key, roomy.Limit = true, m.findKey, core.Describe(rule.Limit).Resized(math.MaxInt64)
	m.uncapped, err = newGate(func(_ context.Context, u core.Usage) { m.lastBill = u.Units }, roomy)
	return m, err
}

func (m *meter) findKey(req keyfunc.Request) (string, error) {
	key, err := m.rule.Key(req)
	if err != nil {
		m.withoutKey++
		return "", err
	}
	m.key = key
	return key, nil
}

// enforced returns the rule for the gate that gives the verdicts. It reuses what measure
// found. So it passes over a request without a key, which production answers with 400:
// more often it is the log that lacks the key, and the other rules should still count.
func (m *meter) enforced() gate.Rule {
	rule := m.rule
	if rule.OverflowOf == "" {
		rule.When = func(keyfunc.Request) bool { return m.key != "" }
	}
	rule.Key = func(keyfunc.Request) (string, error) { return m.key, nil }
	return rule
}

// measure finds a request's key, and the usage that it brings its client to.
func (m *meter) measure(req keyfunc.Request, status int, response http.Header) {
	if m.uncapped == nil {
		return
	}
	m.key, m.usage = "", 0
	verdict := m.uncapped.Admit(req, response)
	if result, ok := verdict.Decision.Get(m.rule.Name); ok {
		m.usage = result.Used
	}
	verdict.Finish(status)
	if m.rule.CountOn != nil && m.rule.CountOn(status) && verdict.Decided {
		m.usage += m.lastBill
	}
	for _, link := range m.links {
		link.key = ""
		if m.key != "" {
			_, _ = link.findKey(req)
			if link.key == "" {
				m.key = "" // The chain needs all its keys.
			}
		}
	}
}

// record counts the verdict on the request that was last measured.
func (m *meter) record(v *gate.Verdict) {
	result, ok := v.Decision.Get(m.rule.Name)
	if m.key == "" || m.uncapped == nil && (!ok || result.Bypassed) {
		return
	}
	if m.uncapped == nil {
		m.usage = result.Used
	}
	client := m.count()
	// A cost above a rule's capacity ends the call with that rule's name, and no results.
	switch {
	case ok && !result.Allowed && !result.Bypassed, !ok && v.Denied() && v.Decision.Name == m.rule.Name:
		m.denied++
		client.Denied++
	case !ok && !v.Denied():
		m.unchecked++
	}
}

// recordRefusal counts the request that was last measured, which a rule's queue has refused.
func (m *meter) recordRefusal(by *meter) {
	if m.key == "" || m.uncapped == nil {
		return
	}
	if client := m.count(); m == by {
		m.denied++
		client.Denied++
	}
}

func (m *meter) count() *Client {
	client := m.clients.get(m.key)
	m.requests++
	client.Requests++
	client.PeakUsage = max(client.PeakUsage, m.usage)
	return client
}
