package tokens_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// standIn streams two words, and then reports that they took 1,400 tokens.
func standIn(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "text/event-stream")
	for _, data := range []string{
		`{"choices":[{"index":0,"delta":{"content":"Hello"}}]}`,
		`{"choices":[{"index":0,"delta":{"content":" there"}}]}`,
		`{"choices":[],"usage":{"prompt_tokens":1398,"completion_tokens":2,"total_tokens":1400}}`,
		`[DONE]`,
	} {
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
}

func TestTheOpenAIClientIsChargedItsTokensAndWaitsOutItsDebt(t *testing.T) {
	store := redistest.Mini(t)
	limiter, err := core.New(store.Client, core.Options{Timeout: time.Minute})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, limiter.Close()) })
	budget := core.TokenBucket{Rate: 500, Per: time.Second, Burst: 1000}
	upstream := httptest.NewServer(http.HandlerFunc(standIn))
	t.Cleanup(upstream.Close)
	server := httptest.NewServer(gateway(limiter, budget, upstream.URL))
	t.Cleanup(server.Close)

	// The client sleeps on the real clock, so Redis's moves by as long as it really waited.
	var answers []string
	var deniedAt time.Time
	watch := func(r *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		if !deniedAt.IsZero() {
			store.Advance(time.Since(deniedAt))
		}
		response, err := next(r)
		if err != nil {
			return nil, err
		}
		if response.StatusCode == http.StatusTooManyRequests {
			deniedAt = time.Now()
		}
		answers = append(answers, fmt.Sprint(response.StatusCode, response.Header.Values("Retry-After")))
		return response, nil
	}
	client := openai.NewClient(option.WithBaseURL(server.URL+"/v1/"), option.WithAPIKey("alice"), option.WithMiddleware(watch))
	chat := func() {
		stream := client.Chat.Completions.NewStreaming(t.Context(), openai.ChatCompletionNewParams{
			Model: "stand-in", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello")},
			StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
		})
		var text strings.Builder
		for stream.Next() {
			for _, choice := range stream.Current().Choices {
				text.WriteString(choice.Delta.Content)
			}
		}
		assert.OK(t, stream.Err())
		assert.OK(t, stream.Close())
		assert.Equal(t, "the answer", text.String(), "Hello there")
	}

	chat()
	// The client can see the end of the stream just before the gateway settles it.
	redistest.Eventually(t, "a charge of 1,400 tokens", func() bool {
		d, err := limiter.Peek(t.Context(), core.Check{Name: "tokens", Key: "Bearer alice", Limit: budget})
		return err == nil && d.Used == 1400
	})
	chat() // A debt of 400 and a reservation of 100 take a second to refill.
	assert.Equal(t, "statuses and waits", strings.Join(answers, ", "), "200 [], 429 [1], 200 []")
}
