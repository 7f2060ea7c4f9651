// Package policyfile reads a policy file into a description of its rules, and builds
// gate rules from that. Package policy is its public face. The weir command uses it
// directly, because it must know what each rule needs of a request.
package policyfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/keyfunc"
)

// maxSize is the most bytes that a policy may have, also with its aliases expanded.
const maxSize = 1 << 20

// File is a valid policy.
type File struct {
	// IP says how the client's address is found.
	IP keyfunc.IPOptions
	// Exempt are the networks that no rule applies to.
	Exempt []string
	// Rules are in the file's order.
	Rules []Rule

	source   map[string]*node // the fields as they were written, for reports
	byIP     keyfunc.Func
	isExempt func(keyfunc.Request) bool // nil if nobody is
}

// ReadFile returns a file's bytes. It reads only as many as [Parse] needs to refuse one
// that is too large.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxSize+1))
}

// Parse reads a policy. It accepts any name that an application might supply, such as
// that of a key. An error is always [Problems].
func Parse(text []byte) (*File, error) {
	var r reader
	file := r.file(text)
	if err := r.problems.asError(); err != nil {
		return nil, err
	}
	return file, nil
}

// ParseFor reads a policy and builds its rules. An error is always [Problems], and
// includes what the policy needs that app does not supply.
func ParseFor(text []byte, app Application) ([]gate.Rule, error) {
	var r reader
	file := r.file(text)
	rules := make([]gate.Rule, len(file.Rules))
	for i := range file.Rules {
		rules[i] = r.build(file, &file.Rules[i], app)
	}
	if err := r.problems.asError(); err != nil {
		return nil, err
	}
	return rules, nil
}

func (r *reader) file(text []byte) *File {
	file := &File{}
	root := r.tree(text)
	if root == nil {
		return file
	}
	file.source = r.fields(root, []string{"rules"}, fieldReaders{
		"trusted_proxies": func(n *node) { file.IP.TrustedProxies = r.networks(n) },
		"trusted_hops":    func(n *node) { file.IP.TrustedHops = int(r.integer(n, 0, 1000)) },
		"ipv6_prefix":     func(n *node) { file.IP.IPv6Prefix = int(r.integer(n, 1, 128)) },
		"ip_header":       func(n *node) { file.IP.Header = r.ipHeader(n) },
		"exempt":          func(n *node) { file.Exempt = r.networks(n) },
		"rules":           func(n *node) { file.Rules = r.rules(n) },
	})
	if file.IP.TrustedHops > 0 && len(file.IP.TrustedProxies) > 0 {
		r.report(file.source["trusted_hops"], "set trusted_proxies or trusted_hops, not both")
	}
	// Any error from these two has been reported above.
	file.byIP, _ = keyfunc.NewIP(file.IP)
	if len(file.Exempt) > 0 {
		file.isExempt, _ = keyfunc.FromNetworks(file.IP, file.Exempt...)
	}
	return file
}

func (r *reader) ipHeader(n *node) string {
	header, _ := r.text(n)
	if _, err := keyfunc.NewIP(keyfunc.IPOptions{Header: header}); err != nil {
		r.relay(n, err)
	}
	return header
}

func (r *reader) networks(n *node) (networks []string) {
	for item, text := range r.texts(n) {
		if _, err := keyfunc.FromNetworks(keyfunc.IPOptions{}, text); err != nil {
			r.relay(item, err)
		} else {
			// One entry can hold several, with commas between them.
			networks = append(networks, strings.Fields(strings.ReplaceAll(text, ",", " "))...)
		}
	}
	return networks
}

// maxRulesAtOnce is how many checks the limiter decides in one call.
const maxRulesAtOnce = 32

func (r *reader) rules(n *node) (rules []Rule) {
	if n.kind != list || len(n.children) == 0 {
		r.report(n, `it must be a list of at least one rule; start each with "- name: NAME"`)
		return nil
	}
	lineOf, always := map[string]int{}, 0
	for _, item := range n.children {
		rule := r.rule(item)
		if first, repeated := lineOf[rule.Name]; repeated && rule.Name != "" {
			r.report(rule.source["name"], fmt.Sprintf("the rule at line %d is also named %.70q; give each rule a name of its own", first, rule.Name))
		}
		lineOf[rule.Name] = rule.Line
		if rule.When+rule.OverflowOf == "" && len(rule.Routes)+len(rule.Except)+len(rule.Costs) == 0 {
			if always++; always == maxRulesAtOnce+1 {
				r.report(item, fmt.Sprintf("at most %d rules can apply to every request; give some of them routes or a when", maxRulesAtOnce))
			}
		}
		rules = append(rules, rule)
	}
	r.tryChains(n, rules)
	return rules
}
