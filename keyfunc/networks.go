package keyfunc

import (
	"net/netip"
	"slices"
	"strings"
	"sync"
)

// FromNetworks returns a test of whether the client is in one of the networks, for a
// middleware's Skip or a rule's When. The networks are written like
// [IPOptions.TrustedProxies], and an empty list matches nobody.
//
// The client is found as by [NewIP], but its whole address is compared, whatever
// IPv6Prefix is. A client whose address is not known is in no network, so that a stranger does
// not pass for a proxy inside it. That is so if a trusted proxy names no client, and if a
// private peer that is not trusted sends a forwarding header.
func FromNetworks(opts IPOptions, networks ...string) (func(Request) bool, error) {
	finder, err := newIPFinder(opts)
	if err != nil {
		return nil, err
	}
	listed, err := parseNetworks("networks", networks)
	if err != nil {
		return nil, err
	}
	var advice sync.Once
	return func(r Request) bool {
		client, known := finder.client(r)
		inside := listed.contains(client) || listed.contains(withoutNAT64(client)) ||
			!client.IsValid() && listed.unix && isUnixPeer(r.HTTP.RemoteAddr)
		if inside && !known && (r.HTTP.Header[finder.header] == nil || finder.trusted.contains(client)) {
			advice.Do(func() {
				r.advise("Header", "a proxy sent no "+finder.header+" that names a client, so its clients share one key and are in no network",
					"have the proxy set that header, and list it in keyfunc.IPOptions.TrustedProxies")
			})
		}
		return inside && known
	}, nil
}

// networks is a parsed list of addresses, CIDR ranges, "private" and "unix".
type networks struct {
	ranges        []netip.Prefix
	private, unix bool
}

func parseNetworks(field string, entries []string) (networks, error) {
	var n networks
	for entry := range strings.SplitSeq(strings.Join(entries, ","), ",") {
		switch entry = strings.TrimSpace(entry); strings.ToLower(entry) {
		case "":
		case "private":
			n.private = true
		case "unix":
			n.unix = true
		default:
			prefix := parseRange(entry)
			if !prefix.IsValid() {
				return n, badOption(field, `the network %q is not an address, a CIDR range, "private" or "unix"`, entry)
			}
			n.ranges = append(n.ranges, prefix)
		}
	}
	return n, nil
}

func parseRange(text string) netip.Prefix {
	if addr := parseAddr(text); addr.IsValid() && !strings.Contains(text, "/") {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	if prefix.Addr().Is4In6() { // parseAddr turns ::ffff:a.b.c.d into IPv4, so a range must be too.
		return netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
	}
	return prefix
}

func (n *networks) none() bool { return len(n.ranges) == 0 && !n.private && !n.unix }

func (n *networks) contains(addr netip.Addr) bool {
	return n.private && isPrivate(addr) ||
		slices.ContainsFunc(n.ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func isPrivate(addr netip.Addr) bool {
	return addr.IsPrivate() || addr.IsLoopback() || addr.IsLinkLocalUnicast()
}
