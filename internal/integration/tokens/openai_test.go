package tokens_test

import (
	"encoding/json"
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
	"github.com/weir/weir/example/gateway/chat"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

// standIn answers with two words that took 1,400 tokens. Like OpenAI, it reports that in a stream only if asked.
func standIn(w http.ResponseWriter, r *http.Request) {
	const usage = `"usage":{"prompt_tokens":1398,"completion_tokens":2,"total_tokens":1400}`
	var request struct {
		Stream  bool
		Options struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if !request.Stream {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"choices":[{"index":0,"message":{"content":"Hello there"}}],`+usage+`}`)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(data string) {
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
	send(`{"choices":[{"index":0,"delta":{"content":"Hello"}}]}`)
	send(`{"choices":[{"index":0,"delta":{"content":" there"}}]}`)
	if request.Options.IncludeUsage {
		send(`{"choices":[],` + usage + `}`)
	}
	send(`[DONE]`)
}

var question = openai.ChatCompletionNewParams{
	Model: "stand-in", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Hello")},
	MaxCompletionTokens: openai.Int(10),
}

func askPlain(t *testing.T, client openai.Client) string {
	completion, err := client.Chat.Completions.New(t.Context(), question)
	assert.OK(t, err)
	return completion.Choices[0].Message.Content
}

func askStreamed(t *testing.T, client openai.Client) string {
	stream := client.Chat.Completions.NewStreaming(t.Context(), question)
	var text strings.Builder
	for stream.Next() {
		for _, choice := range stream.Current().Choices {
			text.WriteString(choice.Delta.Content)
		}
	}
	assert.OK(t, stream.Err())
	assert.OK(t, stream.Close())
	return text.String()
}

func TestTheOpenAIClientIsChargedItsTokensAndWaitsOutItsDebt(t *testing.T) {
	t.Run("plain", func(t *testing.T) { testDebt(t, askPlain) })
	t.Run("streamed", func(t *testing.T) { testDebt(t, askStreamed) })
}

func testDebt(t *testing.T, ask func(*testing.T, openai.Client) string) {
	store := redistest.Mini(t)
	limiter, err := core.New(store.Client, core.Options{Timeout: time.Minute})
	assert.OK(t, err)
	t.Cleanup(func() { assert.OK(t, limiter.Close()) })
	budget := core.TokenBucket{Rate: 600, Per: time.Second, Burst: 1000}
	upstream := httptest.NewServer(http.HandlerFunc(standIn))
	t.Cleanup(upstream.Close)
	gateway, err := chat.New(limiter, chat.Options{
		Upstream: upstream.URL, Accounts: map[string]string{"alice-key": "alice"}, Budget: budget, Parallel: 4,
	})
	assert.OK(t, err)
	server := httptest.NewServer(gateway)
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
	client := openai.NewClient(option.WithBaseURL(server.URL+"/v1/"), option.WithAPIKey("alice-key"), option.WithMiddleware(watch))

	assert.Equal(t, "the answer", ask(t, client), "Hello there")
	// The client can see the end of the answer just before the gateway settles it.
	redistest.Eventually(t, "a charge of 1,400 tokens", func() bool {
		d, err := limiter.Peek(t.Context(), core.Check{Name: chat.TokensRule, Key: "alice", Limit: budget})
		return err == nil && d.Used == 1400
	})
	// A debt of 400 and a reservation of about 110 refill within a second.
	assert.Equal(t, "the second answer", ask(t, client), "Hello there")
	assert.Equal(t, "statuses and waits", strings.Join(answers, ", "), "200 [], 429 [1], 200 []")
}
