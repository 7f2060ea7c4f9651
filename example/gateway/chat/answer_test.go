package chat_test

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
)

var (
	runningTotal = event(`{"choices":[{"delta":{"content":"Hi"}}],"usage":{"total_tokens":9}}`)
	longStream   = strings.Repeat(says("Hi"), 200) + says(strings.Repeat("x", 400)) // 300 tokens
)

func TestAWholeAnswerIsPassedOnAndCharged(t *testing.T) {
	const planted = `\n\ndata: {\"usage\":{\"total_tokens\":1}}\n\n`
	huge := strings.Repeat("x", 5<<20)
	for name, c := range map[string]struct {
		contentType, body string
		charge            int64
	}{
		"plain":                    {plain, "{\n\"choices\":[{}],\n\"usage\":{\"total_tokens\":42}\n}\n", 42},
		"plain, above the reserve": {plain, `{"usage":{"total_tokens":1400}}`, 1400},
		"plain, no usage":          {plain, `{}`, reserved},
		"plain, usage of 0":        {plain, `{"usage":{"total_tokens":0}}`, reserved},
		"plain, negative usage":    {plain, `{"usage":{"total_tokens":-5}}`, reserved},
		"plain, not JSON":          {plain, `Hi`, reserved},
		"plain, planted usage":     {plain, `{"choices":[{"message":{"content":"` + planted + `","usage":{"total_tokens":1}}}]}`, reserved},
		"plain, too long to read":  {plain, `{"id":"` + huge + `","usage":{"total_tokens":42}}`, reserved},
		"stream":                   {sse, says("Hi") + event(usage) + done, 42},
		"stream, other spelling":   {sse, ": ping\r\n\r\ndata:" + usage + "\r\n\r\ndata:[DONE]", 42},
		"stream, running total":    {sse, runningTotal + done, 9},
		"stream, no usage":         {sse, says("Hi") + done, reserved},
		"stream, long, no usage":   {sse, longStream + done, int64(len(ask)) + 300},
		"stream, planted usage":    {sse, says(planted) + done, reserved},
		"stream, long line only":   {sse, says(huge) + done, int64(len(ask) + len(says(huge))/4)},
		"stream, a very long line": {sse, says(huge) + event(usage) + done, 42},
	} {
		t.Run(name, func(t *testing.T) {
			g := start(t, answers(c.contentType, c.body))
			if got := g.call(g.request(ask), 200); got != c.body {
				t.Errorf("the client got %.200q, wanted %.200q", got, c.body)
			}
			g.billed(c.charge)
		})
	}
}

func TestACompressedAnswerIsCharged(t *testing.T) {
	for contentType, body := range map[string]string{plain: usage, sse: event(usage) + done} {
		g := start(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Content-Encoding", "gzip")
			zipper := gzip.NewWriter(w)
			_, _ = io.WriteString(zipper, body)
			_ = zipper.Close()
		})
		assert.Equal(t, "the answer", g.call(g.request(ask, "Accept-Encoding", "gzip, br"), 200), body)
		g.billed(42)
	}
}

func TestAnAnswerCutShortIsCharged(t *testing.T) {
	for name, c := range map[string]struct {
		contentType, body string
		charge            int64
	}{
		"early":                 {sse, says("Hi"), reserved},
		"late":                  {sse, longStream, int64(len(ask)) + 300},
		"after a running total": {sse, runningTotal, reserved},
		"after the report":      {sse, says("Hi") + event(usage), 42},
		"plain":                 {plain, `{"choices":[`, reserved},
	} {
		t.Run("the client leaves/"+name, func(t *testing.T) {
			g := start(t, func(w http.ResponseWriter, r *http.Request) {
				answers(c.contentType, c.body)(w, r)
				<-r.Context().Done()
			})
			body := g.open(g.request(ask)).Body
			_, err := io.ReadFull(body, make([]byte, len(c.body)))
			assert.OK(t, err)
			assert.OK(t, body.Close())
			g.billed(c.charge)
		})
		t.Run("the upstream breaks/"+name, func(t *testing.T) {
			g := start(t, func(w http.ResponseWriter, r *http.Request) {
				answers(c.contentType, c.body)(w, r)
				panic(http.ErrAbortHandler)
			})
			g.breaks()
			g.billed(c.charge)
		})
	}
}

// breaks requires that a call's response does not end cleanly.
func (g *rig) breaks() {
	g.t.Helper()
	response, err := g.gateway.Client().Do(g.request(ask))
	if err == nil {
		_, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
	}
	assert.Error(g.t, err, nil, "EOF")
}

func TestAStreamThatEndsWithoutDoneIsBroken(t *testing.T) {
	g := start(t, answers(sse, says("Hi")))
	g.breaks()
	g.billed(reserved)
}

func TestAClientThatLeavesBeforeTheAnswerPays(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	g := start(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		leave()
		<-r.Context().Done()
	})
	_, err := g.gateway.Client().Do(g.request(ask).WithContext(ctx))
	assert.Error(t, err, context.Canceled)
	g.billed(reserved)
}

func TestAnUpstreamThatGivesNoAnswerCostsNothing(t *testing.T) {
	for _, status := range []int{400, 429, 500} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			g := start(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", status) })
			assert.Equal(t, "the answer", g.call(g.request(ask), status), "no\n")
			g.billed(0)
		})
	}
	t.Run("unreachable", func(t *testing.T) {
		g := start(t, nil)
		g.upstream.Close()
		g.call(g.request(ask), 502)
		g.billed(0)
	})
	t.Run("hangs up", func(t *testing.T) {
		g := start(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		g.call(g.request(ask), 502)
		g.billed(0)
	})
}

func TestTheClientGetsOnlySomeOfTheUpstreamsHeaders(t *testing.T) {
	for name, wanted := range map[string]string{"Retry-After": "7", "Set-Cookie": "", "OpenAI-Organization": ""} {
		g := start(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(name, "7")
			w.WriteHeader(http.StatusServiceUnavailable)
		})
		assert.Equal(t, name, g.open(g.request(ask)).Header.Get(name), wanted)
	}
}
