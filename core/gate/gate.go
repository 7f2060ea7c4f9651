// Package gate turns a request into checks, and their decision into headers and a
// status. It is all that an adapter needs: nethttp, ginmw and echomw are built on it, and
// docs/adapters.md shows how to write one for another framework.
package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/keyfunc"
)

// Options configures a [Gate].
type Options struct {
	_ struct{}

	// Rules are the limits. All that apply to a request, at most 32, are decided
	// together in one call.
	Rules []Rule
	// RuleSet holds rules that can be replaced while the gate runs. Set it instead of Rules.
	RuleSet *RuleSet
	// Skip, if set, exempts the requests that it accepts from every rule.
	Skip func(keyfunc.Request) bool
	// Headers chooses the rate-limit headers. The default is XRateLimit.
	Headers Headers
}

// Gate applies rules to requests. It is safe for concurrent use.
type Gate struct {
	limiter *core.Limiter
	rules   *RuleSet
	skip    func(keyfunc.Request) bool
	headers Headers

	repeated sync.Map // the names of the rules that were logged as charging twice
}

// New returns a gate. An error matches [core.ErrInvalid], and holds a [*FieldError] or a
// [*core.FieldError]. What is valid but probably a mistake, such as the route
// "PSOT /login", gets a warning in the limiter's log.
func New(limiter *core.Limiter, opts Options) (*Gate, error) {
	if limiter == nil {
		return nil, badOption("limiter", "its limiter is nil")
	}
	rules, err := opts.ruleSet()
	if err != nil {
		return nil, err
	}
	headers, err := opts.Headers.withDefault()
	if err != nil {
		return nil, err
	}
	rules.current.Load().adviseOnce(limiter.Logger())
	return &Gate{limiter: limiter, rules: rules, skip: opts.Skip, headers: headers}, nil
}

func (o *Options) ruleSet() (*RuleSet, error) {
	switch {
	case o.RuleSet == nil && len(o.Rules) == 0:
		return nil, badOption("Rules", "it has no Rules and no RuleSet")
	case o.RuleSet == nil:
		return NewRuleSet(o.Rules...)
	case len(o.Rules) > 0:
		return nil, badOption("RuleSet", "it has both Rules and a RuleSet")
	case o.RuleSet.current.Load() == nil:
		return nil, badOption("RuleSet", "its RuleSet is empty; make it with NewRuleSet")
	}
	return o.RuleSet, nil
}

// Admit decides a request and sets its headers. If the verdict has a Status, the caller
// answers with [Verdict.Refuse]. Otherwise it runs the handler through [Verdict.Serve], or
// runs it itself and then, whatever happens, calls [Verdict.Finish].
func (g *Gate) Admit(req keyfunc.Request, header http.Header) Verdict {
	v := Verdict{gate: g, request: req.HTTP}
	req.SetLogger(g.limiter.Logger())
	if g.skip != nil && g.skip(req) {
		return v
	}
	inForce := g.rules.current.Load()
	inForce.adviseOnce(g.limiter.Logger())
	var where target
	if inForce.routed {
		where = targetOf(req)
	}
	ctx := req.HTTP.Context()
	checks := make([]core.Check, 0, 4) // A small constant capacity keeps this off the heap.
	for i := range inForce.rules {
		r := &inForce.rules[i]
		checks = append(checks, core.Check{})
		check := &checks[len(checks)-1]
		switch applies, err := r.apply(&req, &where, check); {
		case applies:
			v.watch(r, &where, check)
			continue
		case err != nil && r.Shadow:
			g.logFault(ctx, r.Name, err)
		case err != nil:
			v.Decision.Name = r.Name
			v.fail(header, err)
			return v
		}
		checks = checks[:len(checks)-1]
	}
	if len(checks) > counter.MaxItems {
		g.logFault(ctx, "", errTooManyRules)
		checks = slices.DeleteFunc(checks, func(c core.Check) bool { return c.Shadow })
	}
	if len(checks) == 0 {
		return v
	}

	v.outer, _ = req.Value(VerdictKey).(*Verdict)
	// X-RateLimit-Reset is this time plus ResetAfter, rounded up. It is read before the
	// call: a time read afterwards would turn a window that ends at :00 into :01.
	asked := time.Now()
	if err := g.allow(ctx, checks, &v.Decision); err != nil {
		if errors.Is(err, core.ErrInvalid) {
			v.Decision.Name = firstInvalid(checks)
		}
		if ctx.Err() == nil && !slices.ContainsFunc(checks, isEnforced) {
			g.logFault(ctx, checks[0].Name, err)
			return Verdict{gate: g, request: req.HTTP}
		}
		v.fail(header, err)
		return v
	}
	v.Decided = true
	v.Decision.Exempt(inForce.names)
	g.warnOfRepeats(&v.Decision, v.outer)
	g.headers.set(header, &v.Decision, checks, asked)
	if !v.Decision.Allowed {
		v.deny(header)
	}
	return v
}

var errTooManyRules = fmt.Errorf("more than %d rules apply, so any shadows among them are left out", counter.MaxItems)

func isEnforced(c core.Check) bool { return !c.Shadow }

// firstInvalid returns the name of the check that made Allow fail, as a limit from
// LimitFor can.
func firstInvalid(checks []core.Check) string {
	for _, c := range checks {
		if errors.Is(c.Validate(), core.ErrInvalid) {
			return c.Name
		}
	}
	return ""
}

// allow calls Allow. If the client left in the meantime, its request will not be
// served, so allow refunds the charge and returns the context's error.
func (g *Gate) allow(ctx context.Context, checks []core.Check, d *core.Decision) (err error) {
	if *d, err = g.limiter.Allow(ctx, checks...); err == nil && ctx.Err() != nil {
		g.logUnexpected(ctx, g.limiter.Refund(ctx, *d))
		return ctx.Err()
	}
	return err
}
