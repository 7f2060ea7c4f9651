// Package replay finds whom some rules would have refused. It passes the requests of
// access logs through the gate and the arithmetic of production, on the log's clock.
package replay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/cmd/weir/internal/accesslog"
	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/internal/policyfile"
	"github.com/weir/weir/keyfunc"
)

// bounds are what keeps a replay's memory from growing with the log.
type bounds struct {
	// counters is the most live counters of all rules together.
	counters int
	// clients is the most clients of one rule that the report remembers.
	clients int
}

var defaultBounds = bounds{counters: 1_000_000, clients: 100_000}

// Run replays logs under a policy. plan names the limit of the rules that have plans, and
// may be empty.
func Run(ctx context.Context, policy *policyfile.File, plan string, logs []accesslog.Log) (*Report, error) {
	rules, err := rulesOf(policy, plan)
	if err != nil {
		return nil, err
	}
	r, err := newReplay(rules, defaultBounds)
	if err != nil {
		return nil, err
	}
	r.unseenIPHeader = http.CanonicalHeaderKey(policy.IP.Header)
	return r.run(ctx, logs)
}

type replay struct {
	bounds  bounds
	request *request
	// gate enforces the rules together. It is nil if none can be replayed.
	gate     *gate.Gate
	limiters []*core.Limiter
	rules    []logRule
	meters   []*meter
	response http.Header
	// keyAdvice is what the key functions have found wrong with their options.
	keyAdvice []keyfunc.OptionError

	first, now       time.Time
	requests, denied int64
	sawUser          bool
	timeline         Timeline
	// unseenIPHeader is the policy's ip_header, until a line holds it.
	unseenIPHeader string
}

func newReplay(rules []logRule, b bounds) (*replay, error) {
	r := &replay{bounds: b, rules: rules, request: newRequest(), response: http.Header{}}
	var enforced []gate.Rule
	for _, rule := range rules {
		if rule.NotReplayed != "" {
			continue
		}
		m, err := newMeter(rule.Rule, b.clients, func(roomy gate.Rule) (*gate.Gate, error) { return r.newGate(nil, roomy) })
		if err != nil {
			return nil, err
		}
		r.meters, enforced = append(r.meters, m), append(enforced, m.enforced())
	}
	for _, rule := range rules {
		if rule.NotReplayed == "" && rule.OverflowOf != "" {
			first := r.meterOf(rule.First)
			first.links = append(first.links, r.meterOf(rule.Name))
		}
	}
	var err error
	if len(enforced) > 0 {
		r.gate, err = r.newGate(r.bill, enforced...)
	}
	return r, err
}

func (r *replay) meterOf(name string) *meter {
	return r.meters[slices.IndexFunc(r.meters, func(m *meter) bool { return m.rule.Name == name })]
}

func (r *replay) bill(_ context.Context, u core.Usage) { r.meterOf(u.Name).units += u.Units }

// newGate returns a gate with counters of its own. Its limiter needs no closing, since
// only InFlight would start a goroutine.
func (r *replay) newGate(onUsage func(context.Context, core.Usage), rules ...gate.Rule) (*gate.Gate, error) {
	limiter, err := core.NewLocal(core.Options{
		Now: func() time.Time { return r.now }, MaxLocalKeys: r.bounds.counters, Logger: slog.New(slog.DiscardHandler), OnUsage: onUsage,
	})
	if err != nil {
		return nil, err
	}
	r.limiters = append(r.limiters, limiter)
	return gate.New(limiter, gate.Options{Rules: rules, Headers: gate.NoHeaders})
}

func (r *replay) run(ctx context.Context, logs []accesslog.Log) (*Report, error) {
	skipped, err := accesslog.Read(ctx, logs, func(e *accesslog.Entry) { r.decide(e) })
	switch {
	case err != nil:
		return nil, err
	case r.requests > 0:
		return r.report(skipped), nil
	case skipped.Count == 0:
		return nil, errors.New("no usable line: the log is empty")
	}
	first := skipped.First[0]
	return nil, fmt.Errorf("no usable line among %d; at %s:%d, %s", skipped.Count, first.File, first.Line, first.Reason)
}

// decide replays one request, and returns its verdict.
func (r *replay) decide(e *accesslog.Entry) (verdict gate.Verdict) {
	if r.now = e.Time; r.requests == 0 {
		r.first = e.Time
	}
	r.requests++
	r.sawUser = r.sawUser || e.User != ""
	if r.gate != nil {
		verdict = r.admit(r.request.from(e), e.Status)
	}
	if verdict.Denied() {
		r.denied++
	}
	r.timeline.add(e.Time, verdict.Denied())
	return verdict
}

func (r *replay) admit(req keyfunc.Request, status int) gate.Verdict {
	if r.unseenIPHeader != "" && req.HTTP.Header[r.unseenIPHeader] != nil {
		r.unseenIPHeader = ""
	}
	req.CollectAdvice(&r.keyAdvice)
	for _, m := range r.meters {
		m.measure(req, status, r.response)
	}
	verdict := r.gate.Admit(req, r.response)
	if verdict.Status == 0 {
		verdict.Finish(status)
	}
	for _, m := range r.meters {
		m.record(&verdict)
	}
	return verdict
}
