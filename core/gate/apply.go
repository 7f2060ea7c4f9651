package gate

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/weir/weir/core"
	"github.com/weir/weir/keyfunc"
)

// application is the check that a rule makes of a request.
type application struct {
	rule  *rule
	check core.Check
	// links are the checks of the rest of its chain.
	links []core.Check
	// refundOn is the rule's, or else that of an outer rule whose charge this one has taken over.
	refundOn func(status int) bool
	// countOn is nil unless the check is Deferred.
	countOn func(status int) bool
	// After a status that bears out the doubt, the request pays only sureCost.
	doubt    doubt
	sureCost int64
	// onRoute says that the status will surely be that of the rule's own handler. A
	// catch-all's 200 for "/LOGIN" must not clear the failures at "/login".
	onRoute bool
}

// keyError is an error in finding out who is asking.
type keyError struct{ error }

func (e keyError) Unwrap() error { return e.error }

// wantsKey reports whether err is the client's own failure to give a usable key.
func wantsKey(err error) bool {
	_, ofKey := errors.AsType[keyError](err)
	return ofKey && statusOf(err) < http.StatusInternalServerError
}

// apply returns the check that the rule makes of a request, if it makes one.
func (r *rule) apply(req keyfunc.Request, t *target) (a application, applies bool, err error) {
	if r.OverflowOf != "" { // The first link of its chain applies it.
		return a, false, nil
	}
	reached, closest := byName, (*route)(nil)
	if len(r.routes) > 0 {
		reached, closest = reachOf(r.routes, t)
	}
	cannotLock := r.Limit != nil && !is[core.Lockout](r.Limit)
	if reached == never || reached <= remotely && cannotLock || reached == beside && !t.mayHoldGuess() || surelyServed(r.except, t) {
		return a, false, nil
	}
	if reached < byName {
		t.keyAs(closest, &req)
	}
	price, err := r.cost(&req, t)
	a.check.Cost = price.units
	if err == nil && a.check.Cost > 0 {
		err = r.fill(&req, &a.check)
	}
	if err == nil && a.check.Cost > 0 {
		err = r.fillLinks(&req, &a)
	}
	// Without a usable key LimitFor cannot be asked, so its earlier answers stand in.
	locks := is[core.Lockout](a.check.Limit) || wantsKey(err) && r.mayLock.Load()
	if locks && !r.mayLock.Load() {
		r.mayLock.Store(true)
	}
	switch {
	case reached < byName && errors.Is(err, keyfunc.ErrNoKey): // as in the GET of a login form
		return a, false, nil
	case reached <= remotely && !locks:
		return a, false, nil
	case err != nil || a.check.Cost == 0:
		return a, false, err
	}
	a.rule, a.refundOn, a.countOn, a.check.Deferred = r, r.RefundOn, r.CountOn, r.CountOn != nil
	if r.Shadow && r.LimitFor != nil {
		// An invalid limit would fail the whole Allow, and a shadow must never fail a request.
		err = a.check.Validate()
	}
	a.onRoute = r.ResetOn != nil && (len(r.routes) == 0 || surelyChecks(r.routes, t))
	if a.doubt = t.doubtOf(&a, closest); a.doubt == noDoubt && a.isBilled() {
		a.doubt, a.sureCost = t.doubtOf(&a, price.doubted), price.sure
	}
	return a, err == nil, err
}

// cost returns what a request on the rule's routes costs: 0 if the rule does not apply.
func (r *rule) cost(req *keyfunc.Request, t *target) (price, error) {
	if r.When != nil {
		if accepted, err := ask(r.When, *req); !accepted || err != nil {
			return price{}, err
		}
	}
	if r.Cost == nil {
		return r.costs.of(t), nil
	}
	cost, err := r.Cost(*req)
	if err == nil && cost < 0 {
		err = r.badField("Cost", fmt.Sprintf("its Cost returned %d", cost))
	}
	return price{units: cost}, err
}

// ask runs a When or a Skip, and returns any error that a key function met in it. Its answer then
// rests on a client that it could not identify.
func ask(test func(keyfunc.Request) bool, req keyfunc.Request) (accepted bool, err error) {
	req.CollectFault(&err)
	accepted = test(req)
	if err != nil {
		return false, keyError{err}
	}
	return accepted, nil
}

// is reports whether a limit is of type L.
func is[L core.Limit](limit core.Limit) bool {
	_, isValue := limit.(L)
	_, isPointer := any(limit).(*L)
	return isValue || isPointer
}
