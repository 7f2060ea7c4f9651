package keyfunc_test

import (
	"encoding/binary"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
)

const (
	xff        = "X-Forwarded-For"
	cloudFront = "CloudFront-Viewer-Address"
)

func from(peer, header string, lines ...string) keyfunc.Request {
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.RemoteAddr, r.Header[http.CanonicalHeaderKey(header)] = peer, lines
	return keyfunc.NewRequest(r, "", nil)
}

func keyOf(t testing.TB, f keyfunc.Func, r keyfunc.Request) string {
	t.Helper()
	key, err := f(r)
	assert.OK(t, err)
	return key
}

func newIP(t testing.TB, header string, trusted ...string) keyfunc.Func {
	t.Helper()
	f, err := keyfunc.NewIP(keyfunc.IPOptions{TrustedProxies: trusted, Header: header})
	assert.OK(t, err)
	return f
}

func TestEachSpellingOfAPeerIsOneKey(t *testing.T) {
	for key, peers := range map[string][]string{
		"192.0.2.1": {
			"192.0.2.1", "192.0.2.1:5001", "[192.0.2.1]:1", "::ffff:192.0.2.1", "[::FFFF:192.0.2.1]:80",
			"::ffff:c000:201", "[64:ff9b::c000:201]:80",
		},
		"2001:db8::/64":     {"2001:db8::1", "[2001:db8::2]:443", "[2001:0DB8:0:0:ffff::]"},
		"2001:db8:0:1::/64": {"2001:db8:0:1::1"},
		"fe80::/64":         {"[fe80::1%eth0]:80", "fe80::1%2"},
		"unix":              {"@", "", "/run/app.sock"},
	} {
		for _, peer := range peers {
			assert.Equal(t, peer, keyOf(t, keyfunc.IP(), from(peer, xff)), key)
		}
	}
}

func TestAPeerThatIsNoAddressIsNotAKeyOfItsOwn(t *testing.T) {
	for _, peer := range []string{"192.000.2.1:80", "192.0.2.256:80", "...:80"} {
		assert.Equal(t, peer, keyOf(t, keyfunc.IP(), from(peer, xff)), "unix")
	}
}

func TestIPv6Prefix(t *testing.T) {
	addr := netip.MustParseAddr("2001:db8:1:2ff::9")
	for bits, key := range map[int]string{0: "2001:db8:1:2ff::/64", 56: "2001:db8:1:200::/56", 128: "2001:db8:1:2ff::9/128"} {
		f, err := keyfunc.NewIP(keyfunc.IPOptions{IPv6Prefix: bits})
		assert.OK(t, err)
		assert.Equal(t, "NewIP", keyOf(t, f, from(addr.String(), xff)), key)
		assert.Equal(t, "IPKey", keyfunc.IPKey(addr, bits), key)
	}
}

func TestBehindProxies(t *testing.T) {
	const proxy = "10.0.0.1:80"
	for _, c := range []struct{ peer, header, lines, key string }{
		{proxy, xff, "192.0.2.1:5001", "192.0.2.1"},
		{proxy, xff, "\t192.0.2.1:5002 ", "192.0.2.1"},
		{proxy, xff, "[2001:DB8::7]:443", "2001:db8::/64"},
		{proxy, xff, "198.51.100.9\n192.0.2.1", "192.0.2.1"},
		{proxy, xff, "192.0.2.1\n10.0.0.3,10.0.0.2", "192.0.2.1"},
		{proxy, xff, "203.0.113.7, 192.0.2.1, 10.0.0.2", "192.0.2.1"},
		{proxy, xff, `", 192.0.2.1, ::ffff:10.0.0.2`, "192.0.2.1"},
		{proxy, xff, "203.0.113.7, junk, 10.0.0.2", "10.0.0.2"},
		{proxy, xff, "192.0.2.1, ", "192.0.2.1"},
		{proxy, xff, "192.0.2.1,,10.0.0.2", "192.0.2.1"},
		{proxy, xff, "192.0.2.1\n\n, \t,10.0.0.2", "192.0.2.1"},
		{proxy, xff, " , ", "10.0.0.1"},
		{proxy, "Forwarded", "for=192.0.2.1, ,for=10.0.0.2,", "192.0.2.1"},
		{proxy, "Forwarded", "for=203.0.113.7, proto=https", "10.0.0.1"},
		{proxy, xff, "::ffff:192.0.2.7:12345", "192.0.2.7"},
		{proxy, xff, "::ffff:192.0.2.7:80, ::ffff:10.0.0.2:443", "192.0.2.7"},
		{proxy, xff, "2001:db8:1:2::7:46532", "2001:db8:1:2::/64"},
		{proxy, xff, "2001:db8:1:2:3:4:5:6:443", "2001:db8:1:2::/64"},
		{proxy, xff, "2001:db8::3:4:5:6:443", "2001:db8:0:3::/64"}, // a whole address, so 443 is no port
		{proxy, xff, "192.0.2.7:80:80", "10.0.0.1"},
		{proxy, cloudFront, "2001:db8:1:2::7:46532", "2001:db8:1:2::/64"},
		{proxy, cloudFront, "2001:db8::3:4:5:6:443", "2001:db8::/64"},
		{proxy, cloudFront, "[2001:db8::7]:443", "2001:db8::/64"},
		{proxy, cloudFront, "192.0.2.1:443", "192.0.2.1"},
		{proxy, cloudFront, "192.0.2.1", "192.0.2.1"},
		{proxy, xff, "192.000.2.1", "10.0.0.1"},
		{proxy, xff, "10.0.0.3, 10.0.0.2", "10.0.0.3"},
		{"[::ffff:10.0.0.1]:80", xff, "192.0.2.1", "192.0.2.1"},
		{"198.51.100.9:80", xff, "192.0.2.1", "198.51.100.9"},
		{"@", xff, "192.0.2.1", "192.0.2.1"},
		{"", xff, "192.0.2.1, unix:", "192.0.2.1"},
		{proxy, "x-real-ip", "192.0.2.1", "192.0.2.1"},
		{proxy, "CF-Connecting-IP", "2001:db8::1", "2001:db8::/64"},
		{proxy, "forwarded", `for=203.0.113.7, For="192.0.2.1:80";proto=https, for=10.0.0.2`, "192.0.2.1"},
		{proxy, "Forwarded", `by=10.0.0.1; for="[2001:db8::1]:_port"`, "2001:db8::/64"},
		{proxy, "Forwarded", `for="203.0.113.7, for=192.0.2.1`, "192.0.2.1"},
		{proxy, "Forwarded", `for=192.0.2.1;host="a\",for=203.0.113.7;x=\""`, "192.0.2.1"},
		{proxy, "Forwarded", `for=203.0.113.7, for=unknown`, "10.0.0.1"},
		{proxy, "Forwarded", `for=203.0.113.7;for=192.0.2.1`, "10.0.0.1"},
	} {
		r := from(c.peer, c.header, strings.Split(c.lines, "\n")...)
		assert.Equal(t, c.lines, keyOf(t, newIP(t, c.header, "10.0.0.0/8", "unix"), r), c.key)
	}
	assert.Equal(t, "an untrusted socket", keyOf(t, newIP(t, "", "private"), from("@", xff, "192.0.2.1")), "unix")
	assert.Equal(t, "another header", keyOf(t, newIP(t, "X-Real-IP", "private"), from(proxy, xff, "192.0.2.1")), "10.0.0.1")
}

func TestBehindACountOfProxies(t *testing.T) {
	for _, c := range []struct {
		hops       int
		lines, key string
	}{
		{1, "203.0.113.7, 192.0.2.1", "192.0.2.1"},
		{1, "203.0.113.7, 10.0.0.2", "10.0.0.2"},
		{2, "203.0.113.7, 192.0.2.1\n198.51.100.2", "192.0.2.1"},
		{2, "203.0.113.7, 192.0.2.1,, 198.51.100.2,", "192.0.2.1"},
		{2, "203.0.113.7, 192.0.2.1, unix:", "192.0.2.1"},
		{2, "203.0.113.7, junk, 198.51.100.2", "198.51.100.2"},
		{3, "192.0.2.1", "192.0.2.1"},
		{1, "", "198.51.100.1"},
	} {
		f, err := keyfunc.NewIP(keyfunc.IPOptions{TrustedHops: c.hops, TrustedProxies: []string{""}})
		assert.OK(t, err)
		assert.Equal(t, c.lines, keyOf(t, f, from("198.51.100.1:80", xff, strings.Split(c.lines, "\n")...)), c.key)
	}
}

func TestTrustedProxiesAsTyped(t *testing.T) {
	for entry, peer := range map[string]string{
		" 10.0.0.0/8": "10.9.9.9:1", "10.1.2.3/8": "10.9.9.9:1", "::1": "[::1]:1", "[::1]": "[::1]:1", "Private": "172.16.0.1:1",
		"10.0.0.1:8080": "10.0.0.1:1", "::ffff:10.0.0.0/104": "10.9.9.9:1", "1.1.1.1, 10.0.0.1": "10.0.0.1:1", "UNIX": "@",
	} {
		f := newIP(t, "", "", entry)
		assert.Equal(t, entry, keyOf(t, f, from(peer, xff, "192.0.2.1")), "192.0.2.1")
		assert.Equal(t, entry, keyOf(t, f, from("203.0.113.7:1", xff, "192.0.2.1")), "203.0.113.7")
	}
}

func TestBadIPOptionsAreNamed(t *testing.T) {
	for mention, opts := range map[string]keyfunc.IPOptions{
		`"10.0.0.0/33"`: {TrustedProxies: []string{"private", "10.0.0.0/33"}},
		`"nginx"`:       {TrustedProxies: []string{"nginx"}},
		`"::ffff:0:0/8`: {TrustedProxies: []string{"::ffff:0:0/8"}},
		"IPv6Prefix":    {IPv6Prefix: 129},
		"negative":      {TrustedHops: -1},
		"not both":      {TrustedHops: 1, TrustedProxies: []string{"private"}},
		"Header":        {Header: "X-Real-IP: 1"},
	} {
		_, err := keyfunc.NewIP(opts)
		assert.Error(t, err, nil, mention)
		_, err = keyfunc.FromNetworks(opts, "private")
		assert.Error(t, err, nil, mention)
	}
}

func TestAnErrorHoldsItsOption(t *testing.T) {
	for field, opts := range map[string]keyfunc.IPOptions{
		"TrustedProxies": {TrustedProxies: []string{"nginx"}},
		"TrustedHops":    {TrustedHops: -1},
		"IPv6Prefix":     {IPv6Prefix: 129},
		"Header":         {Header: "a b"},
	} {
		_, err := keyfunc.NewIP(opts)
		bad, ok := errors.AsType[*keyfunc.OptionError](err)
		if !ok {
			t.Fatalf("got %#v, want an OptionError for %s", err, field)
		}
		assert.Equal(t, "field", bad.Field, field)
	}
}

func TestAdviceThatIsCollectedIsNotLogged(t *testing.T) {
	var log redistest.Log
	var advice []keyfunc.OptionError
	r := logged(from("10.0.0.1:1", xff, "192.0.2.1"), &log)
	r.CollectAdvice(&advice)
	keyOf(t, keyfunc.IP(), r)
	assert.Equal(t, "pieces of advice, and log lines", [2]int{len(advice), len(log.Lines(""))}, [2]int{1, 0})
	assert.Equal(t, "field", advice[0].Field, "TrustedProxies")
	assert.Contains(t, advice[0].Problem, xff)
}

func TestAnUnconfiguredProxyIsLoggedOnce(t *testing.T) {
	var log redistest.Log
	f := keyfunc.IP()
	keyOf(t, f, logged(from("203.0.113.7:1", xff, "192.0.2.1"), &log))
	assert.Equal(t, "lines for a public peer", len(log.Lines("")), 0)
	for range 3 {
		assert.Equal(t, "key", keyOf(t, f, logged(from("10.0.0.1:1", xff, "192.0.2.1"), &log)), "10.0.0.1")
	}
	assert.Equal(t, "lines", len(log.Lines("TrustedProxies")), 1)
}

// fuzzHeader holds that nothing a client sends changes the key once a proxy has
// appended to it, and that any header at all gives an address.
func fuzzHeader(f *testing.F, header, appended string) {
	for _, seed := range []string{"", "203.0.113.7", `for="[::1]:80";by="`, `"\`, "[fe80::1%x]:_a,10.0.0.2,", "::ffff:192.0.2.7:12345,,"} {
		f.Add(seed)
	}
	ip := newIP(f, header, "10.0.0.0/8")
	counted, err := keyfunc.NewIP(keyfunc.IPOptions{TrustedHops: 2, Header: header})
	assert.OK(f, err)
	f.Fuzz(func(t *testing.T, sent string) {
		assert.Equal(t, "by count", keyOf(t, counted, from("10.0.0.1:1", header, sent+", "+appended)), "192.0.2.1")
		assert.Equal(t, "one line", keyOf(t, ip, from("10.0.0.1:1", header, sent+", "+appended)), "192.0.2.1")
		assert.Equal(t, "two lines", keyOf(t, ip, from("10.0.0.1:1", header, sent, appended)), "192.0.2.1")
		key := keyOf(t, ip, from("10.0.0.1:1", header, sent))
		addr, err := netip.ParseAddr(strings.TrimSuffix(key, "/64"))
		assert.OK(t, err)
		assert.Equal(t, "canonical", keyfunc.IPKey(addr, 0), key)
	})
}

func FuzzXForwardedFor(f *testing.F) { fuzzHeader(f, xff, "192.0.2.1, 10.0.0.2") }

func FuzzForwarded(f *testing.F) {
	fuzzHeader(f, "Forwarded", `for="192.0.2.1:80";host="a,b", for=10.0.0.2`)
}

// FuzzAddressForms holds that every way in which a proxy writes an address gives its key.
func FuzzAddressForms(f *testing.F) {
	f.Add(uint64(0x20010db8_00000000), uint64(0x00030004_00050006), uint16(443))
	f.Add(uint64(0), uint64(0xffff_c0000207), uint16(12345))
	byList, byCloudFront := newIP(f, xff, "unix"), newIP(f, cloudFront, "unix")
	f.Fuzz(func(t *testing.T, high, low uint64, port uint16) {
		addr := netip.AddrFrom16([16]byte(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, high), low)))
		key, suffix := keyfunc.IPKey(addr, 0), ":"+strconv.Itoa(int(port))
		forms := []string{addr.String(), "[" + addr.String() + "]" + suffix, addr.StringExpanded() + suffix}
		if addr.Is4In6() || port > 9999 {
			forms = append(forms, addr.String()+suffix, addr.Unmap().String()+suffix)
		}
		for _, form := range forms {
			assert.Equal(t, form, keyOf(t, byList, from("@", xff, form+", ,")), key)
		}
		viewer := addr.Unmap().String() + suffix
		assert.Equal(t, viewer, keyOf(t, byCloudFront, from("@", cloudFront, viewer)), key)
	})
}
