package chat_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/core"
	"github.com/weir/weir/example/gateway/chat"
	"github.com/weir/weir/internal/testkit/assert"
)

func TestAnAccountHasOneBudget(t *testing.T) {
	g := start(t, answers(plain, usage))
	for _, credential := range []string{"Bearer k", "bearer k", "BEARER   k", "Bearer k2"} {
		g.call(g.request(ask, "Authorization", credential), 200)
	}
	g.billed(4 * 42)
}

func TestARefusedCallIsNeitherForwardedNorCharged(t *testing.T) {
	for name, c := range map[string]struct {
		body, header, value, method, path string
		status                            int
	}{
		"no key":                  {body: ask, header: "Authorization", status: 401},
		"an invented key":         {body: ask, header: "Authorization", value: "Bearer alice", status: 401},
		"another scheme":          {body: ask, header: "Authorization", value: "Basic k", status: 401},
		"text after the key":      {body: ask, header: "Authorization", value: "Bearer k 2", status: 401},
		"another path":            {body: ask, path: "/v1/embeddings", status: 404},
		"another method":          {body: ask, method: "PUT", status: 405},
		"compressed":              {body: ask, header: "Content-Encoding", value: "gzip", status: 415},
		"a byte too long":         {body: "{}" + strings.Repeat(" ", chat.MaxBody-1), status: 413},
		"empty":                   {status: 400},
		"null":                    {body: `null`, status: 400},
		"two objects":             {body: `{}{"stream":true}`, status: 400},
		"a field with no price":   {body: `{"best_of":9}`, status: 400},
		"another case":            {body: `{"Stream":true}`, status: 400},
		"another case in Unicode": {body: `{"\u017ftream":true}`, status: 400},
		"another case in options": {body: `{"stream":true,"stream_options":{"Include_Usage":false}}`, status: 400},
		"options not an object":   {body: `{"stream":true,"stream_options":[]}`, status: 400},
		"stream not a boolean":    {body: `{"stream":1}`, status: 400},
		"no limit":                {body: `{"max_tokens":-1}`, status: 400},
		"n of 0":                  {body: `{"n":0}`, status: 400},
		"n as text":               {body: `{"n":"9"}`, status: 400},
		"an overflow":             {body: `{"n":4294967296,"max_tokens":4294967296}`, status: 400},
		"more than the budget":    {body: `{"n":1000000,"max_tokens":1000000}`, status: 429},
	} {
		t.Run(name, func(t *testing.T) {
			g := start(t, func(http.ResponseWriter, *http.Request) { t.Error("the upstream was called") })
			r := g.request(c.body)
			if c.header != "" {
				r.Header.Set(c.header, c.value)
			}
			if c.method != "" {
				r.Method = c.method
			}
			if c.path != "" {
				r.URL.Path = c.path
			}
			g.call(r, c.status)
			g.billed(0)
		})
	}
}

func TestWhatIsSentAndReserved(t *testing.T) {
	const forced = `{"max_tokens":5,"stream":true,"stream_options":{"include_usage":true}}`
	for name, c := range map[string]struct {
		body, sent string
		answer     int64
	}{
		"no options":       {`{"max_tokens":5,"stream":true}`, forced, 5},
		"null options":     {`{"max_tokens":5,"stream": true ,"stream_options": null}`, forced, 5},
		"usage off":        {`{"max_tokens":5,"stream":true,"stream_options":{"include_usage":false}}`, forced, 5},
		"repeated fields":  {`{"max_tokens":900,"max_tokens":5,"stream":false,"str\u0065am":true}`, forced, 5},
		"repeated options": {`{"max_tokens":5,"stream":true,"stream_options":{"include_usage":true,"include_usage":false}}`, forced, 5},
		"other options": {
			`{"max_tokens":5,"stream":true,"stream_options":{"x":1}}`,
			`{"max_tokens":5,"stream":true,"stream_options":{"include_usage":true,"x":1}}`, 5,
		},
		"plain":            {body: `{"max_tokens":5,"seed":9007199254740993,"stream":false}`, answer: 5},
		"n":                {body: `{"max_completion_tokens":7,"n":3}`, answer: 21},
		"both limits":      {body: `{"max_completion_tokens":7,"max_tokens":9}`, answer: 9},
		"no limit":         {`{"n":2}`, `{"max_completion_tokens":4096,"n":2}`, 2 * chat.DefaultMaxTokens},
		"the largest body": {`{"max_tokens":5}` + strings.Repeat(" ", chat.MaxBody-16), `{"max_tokens":5}`, 5},
	} {
		t.Run(name, func(t *testing.T) {
			// An echo has no usage, so the reservation stands.
			g := start(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				_, _ = w.Write(body)
			})
			if c.sent == "" {
				c.sent = c.body
			}
			assert.Equal(t, "sent", g.call(g.request(c.body), 200), c.sent)
			g.billed(int64(len(c.body)) + c.answer)
		})
	}
}

func TestTheUpstreamGetsNoHeaderOrQueryOfTheClients(t *testing.T) {
	g := start(t, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Content-Length")
		_, _ = fmt.Fprint(w, r.URL, " ", r.Header)
	})
	r := g.request(ask, "Api-Key", "k", "Cookie", "key=k", "Accept-Encoding", "br")
	r.URL.RawQuery = "key=k"
	assert.Equal(t, "sent", g.call(r, 200),
		route+" map[Accept-Encoding:[gzip] Authorization:[Bearer upstream-key] Content-Type:[application/json]]")
}

func TestParallelCallsAreBoundedByAccount(t *testing.T) {
	g := start(t, func(w http.ResponseWriter, r *http.Request) {
		answers(sse, says("Hi"))(w, r)
		<-r.Context().Done()
	})
	for i, c := range []struct {
		key    string
		status int
	}{{"k", 200}, {"k2", 200}, {"k", 429}, {"b", 200}} {
		response := g.open(g.request(ask, "Authorization", "Bearer "+c.key))
		assert.Equal(t, fmt.Sprint("status of call ", i), response.StatusCode, c.status)
	}
}

func TestNewRefusesBadOptions(t *testing.T) {
	limiter, err := core.NewLocal(core.Options{})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, limiter.Close()) })
	budget := core.Quota{Max: 1, Per: core.Day}
	for _, c := range []struct {
		opts    chat.Options
		problem string
	}{
		{chat.Options{Budget: budget, Parallel: 1}, "upstream"},
		{chat.Options{Upstream: "ftp://127.0.0.1", Budget: budget, Parallel: 1}, "upstream"},
		{chat.Options{Upstream: "http://127.0.0.1", Parallel: 1}, "tokens"},
		{chat.Options{Upstream: "http://127.0.0.1", Budget: budget, Parallel: -1}, "parallel"},
	} {
		_, err := chat.New(limiter, c.opts)
		assert.Error(t, err, nil, c.problem)
	}
}
