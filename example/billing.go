package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

const packSize = 500

// purchases stands for the application's database. A pack has the payment's id, so that
// a payment which is reported twice counts once.
type purchases struct {
	mu    sync.Mutex
	packs map[string]map[string]bool // by account
}

func (p *purchases) add(account, payment string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.packs[account] == nil {
		p.packs[account] = map[string]bool{}
	}
	p.packs[account][payment] = true
}

// limit is all that the account has ever bought.
func (p *purchases) limit(account string) core.Limit {
	p.mu.Lock()
	defer p.mu.Unlock()
	return core.Quota{Max: packSize * int64(len(p.packs[account])), Per: core.Lifetime}
}

// billingRules spend a plan's included units, then prepaid ones, and then overage.
func (a *api) billingRules() []gate.Rule {
	history := core.History{Days: 400}
	return []gate.Rule{
		{
			Name: "quota", When: signedIn, Key: byAccount, History: history,
			LimitFor: func(r keyfunc.Request) (core.Limit, error) { return a.planOf(r.HTTP).quota, nil },
			Costs:    map[string]int64{"POST /export": 20, "GET /quota": 0},
			RefundOn: func(status int) bool { return status >= 500 },
		},
		{
			Name: "prepaid", OverflowOf: "quota", Key: byAccount, History: history,
			LimitFor: func(r keyfunc.Request) (core.Limit, error) { return a.purchases.limit(accountOf(r.HTTP)), nil },
		},
		{
			Name: "overage", OverflowOf: "prepaid", Key: byAccount, History: history,
			LimitFor: func(r keyfunc.Request) (core.Limit, error) { return a.planOf(r.HTTP).overage, nil },
		},
	}
}

func (a *api) addPack(w http.ResponseWriter, r *http.Request) {
	a.purchases.add(r.PathValue("account"), r.PathValue("payment"))
	answer(w, fmt.Sprintf("a pack of %d is added", packSize), nil)
}

func (a *api) showQuota(w http.ResponseWriter, r *http.Request) {
	page, err := a.usagePage(r)
	answer(w, page, err)
}

// usagePage shows how each limit stands, and this month day by day.
func (a *api) usagePage(r *http.Request) (string, error) {
	var checks []core.Check
	for _, rule := range append(a.billingRules(), a.tokensRule()) {
		check, err := rule.Check(keyfunc.Request{HTTP: r})
		if err != nil {
			return "", err
		}
		checks = append(checks, check)
	}
	usage, err := a.limiter.Peek(r.Context(), checks...)
	if err != nil {
		return "", err
	}
	var lines []string
	monthEnds := usage.Results[0].PeriodEnd
	for i, u := range usage.Results {
		line := fmt.Sprintf("%s: %d used, %d of %d left", u.Name, u.Used, u.Remaining, u.Max)
		if !u.PeriodEnd.IsZero() {
			line += " until " + u.PeriodEnd.Format(time.RFC3339)
		}
		days, err := a.limiter.History(r.Context(), checks[i], monthEnds.AddDate(0, -1, 0), monthEnds)
		if err != nil {
			return "", err
		}
		lines = append(lines, line)
		for _, day := range days {
			lines = append(lines, fmt.Sprintf("  %s  %d", day.Day.Format(time.DateOnly), day.Units))
		}
	}
	return strings.Join(lines, "\n"), nil
}
