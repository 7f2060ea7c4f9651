package keyfunc_test

import (
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/keyfunc"
)

func TestFromNetworks(t *testing.T) {
	const proxy = "10.0.0.1:80"
	named, counted := keyfunc.IPOptions{TrustedProxies: []string{"10.0.0.1", "unix"}}, keyfunc.IPOptions{TrustedHops: 2}
	for name, c := range map[string]struct {
		opts    keyfunc.IPOptions
		request keyfunc.Request
		network string
		inside  bool
	}{
		"a direct client":                     {named, from("192.0.2.1:1", xff), "192.0.2.0/24", true},
		"behind the proxy":                    {named, from(proxy, xff, "192.0.2.1"), "192.0.2.0/24", true},
		"through NAT64":                       {named, from(proxy, xff, "64:ff9b::c000:201"), "192.0.2.0/24", true},
		"forged, direct":                      {named, from("203.0.113.7:1", xff, "192.0.2.1"), "192.0.2.0/24", false},
		"forged, behind the proxy":            {named, from(proxy, xff, "192.0.2.1, 203.0.113.7"), "192.0.2.0/24", false},
		"one IPv6 address":                    {named, from(proxy, xff, "2001:db8::1"), "2001:db8::1", true},
		"another in its /64":                  {named, from(proxy, xff, "2001:db8::2"), "2001:db8::1", false},
		"a proxy that names nobody":           {named, from(proxy, xff), "private", false},
		"an outer proxy that names nobody":    {named, from(proxy, xff, "10.0.0.1"), "private", false},
		"a private client behind two proxies": {named, from(proxy, xff, "10.0.0.2, 10.0.0.1"), "private", true},
		"a proxy that is not trusted":         {named, from("10.0.0.2:80", xff, "192.0.2.1"), "private", false},
		"a private client":                    {named, from("10.0.0.2:80", xff), "private", true},
		"a socket that is a proxy":            {named, from("@", xff), "unix", false},
		"a client with no address":            {named, from(proxy, xff, "unknown"), "private", false},
		"an empty header":                     {named, from(proxy, xff, ""), "private", false},
		"a socket":                            {keyfunc.IPOptions{}, from("@", xff), "unix", true},
		"a stranger behind a socket":          {named, from("@", xff, "unknown"), "unix", false},
		"a peer with no address":              {named, from("pipe", xff), "unix", false},
		"no networks":                         {named, from(proxy, xff), "", false},
		"all the hops":                        {counted, from(proxy, xff, "10.0.0.3, 10.0.0.2"), "private", true},
		"too few hops":                        {counted, from(proxy, xff, "10.0.0.2"), "private", false},
	} {
		inside, err := keyfunc.FromNetworks(c.opts, c.network)
		assert.OK(t, err)
		assert.Equal(t, name, inside(c.request), c.inside)
	}
	_, err := keyfunc.FromNetworks(named, "office")
	assert.Error(t, err, nil, `network "office"`)
}
