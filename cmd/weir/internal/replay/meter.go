package replay

import (
	"math"
	"net/http"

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
	links   []*meter
	clients clients

	requests, units, denied, withoutKey, unchecked int64

	// These are of the request under way. key is empty if the rule does not apply to it.
	key   string
	usage int64
}

func newMeter(rule gate.Rule, maxClients int, newGate func(gate.Rule) (*gate.Gate, error)) (m *meter, err error) {
	m = &meter{rule: rule, clients: clients{limit: maxClients, byKey: map[string]*Client{}}}
	if rule.OverflowOf != "" {
		return m, nil
	}
	roomy := rule
	roomy.Shadow, roomy.Key, roomy.Limit = true, m.findKey, core.Describe(rule.Limit).Resized(math.MaxInt64)
	m.uncapped, err = newGate(roomy)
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
	client := m.clients.get(m.key)
	m.requests++
	client.Requests++
	client.PeakUsage = max(client.PeakUsage, m.usage)
	// A cost above a rule's capacity ends the call with that rule's name, and no results.
	switch {
	case ok && !result.Allowed && !result.Bypassed, !ok && v.Denied() && v.Decision.Name == m.rule.Name:
		m.denied++
		client.Denied++
	case !ok && !v.Denied():
		m.unchecked++
	}
}
