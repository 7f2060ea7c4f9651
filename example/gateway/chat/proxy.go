package chat

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/nethttp"
)

// MaxDuration is the longest that the upstream may take over one call, to the end of its answer.
const MaxDuration = 10 * time.Minute

// passedOn lists the upstream's headers that a client gets. Others can describe your own account there.
var passedOn = []string{"Content-Type", "Content-Encoding", "Retry-After"}

// proxy forwards a call whose tokens are reserved, and settles them.
type proxy struct {
	limiter  *core.Limiter
	upstream *url.URL
	key      string
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), MaxDuration)
	defer cancel()
	var sent atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})

	var answer meter
	var billable bool
	// This is deferred because ReverseProxy panics to break the client's connection when a copy fails.
	defer func() {
		var total int64
		if billable {
			total = answer.charge(requestOf(r))
		}
		decision, _ := nethttp.Decision(r)
		if _, err := p.limiter.Settle(ctx, decision, TokensRule, total); err != nil {
			slog.Error("a call was not settled", "error", err)
		}
	}()
	reverse := httputil.ReverseProxy{
		Rewrite: p.rewrite,
		ModifyResponse: func(response *http.Response) error {
			maps.DeleteFunc(response.Header, func(name string, _ []string) bool { return !slices.Contains(passedOn, name) })
			billable = response.StatusCode/100 == 2
			if billable {
				answer.body = response.Body
				answer.stream = strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
				response.Body = &answer
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			// The upstream may go on working at a call that was given up on this side.
			billable = sent.Load() && ctx.Err() != nil
			slog.Warn("a call got no answer", "error", err)
			refuse(w, http.StatusBadGateway, "the upstream did not answer")
		},
	}
	reverse.ServeHTTP(w, r.WithContext(ctx))
}

// rewrite sends nothing of the client's but the checked body. That keeps its key from
// the upstream, and without its Accept-Encoding the transport decompresses the answer.
func (p *proxy) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL = &url.URL{Path: path}
	r.SetURL(p.upstream)
	r.Out.Header = http.Header{"Content-Type": {"application/json"}}
	if p.key != "" {
		r.Out.Header.Set("Authorization", "Bearer "+p.key)
	}
	body := requestOf(r.In).body
	r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	r.Out.TransferEncoding, r.Out.Trailer = nil, nil
}
