package main

import (
	"bufio"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
	"github.com/weir/weir/keyfunc"
)

// lines is a log that a test can count while the server writes to it.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

var meteringStories = map[string]func(*testing.T, *site){
	"a stream pays its real cost": func(_ *testing.T, s *site) {
		s.gets(200, "alice", "GET /quota", "tokens: 0 used, 1000 of 1000 left until ", "-04-01T00:00:00Z")
		s.gets(200, "alice", "GET /stream?tokens=30", "30 tokens", "done")
		s.gets(200, "alice", "GET /stream?tokens=260", "260 tokens", "done")
		s.gets(400, "alice", "GET /stream?tokens=many")
		s.gets(200, "alice", "GET /quota", "quota: 3 used", "tokens: 290 used, 710 of 1000 left")
		s.gets(401, "192.0.2.1", "GET /stream")
		s.gets(200, "192.0.2.1", "GET /metrics", "\nweir_owed_units 0\n")
	},
	"included units, then a pack, then overage": func(t *testing.T, s *site) {
		spend := func(units int64) {
			var links []core.Check
			for _, rule := range s.billingRules() {
				r := httptest.NewRequestWithContext(context.WithValue(t.Context(), accountKey{}, "bob"), http.MethodGet, "/", nil)
				check, err := rule.Check(keyfunc.Request{HTTP: r})
				assert.OK(t, err)
				links = append(links, check)
			}
			links[0].Cost = units
			_, err := s.limiter.Charge(t.Context(), links...)
			assert.OK(t, err)
		}
		spend(9990)
		for range 2 {
			s.gets(200, "support", "POST /support/packs/bob/payment-1")
		}
		s.Advance(24 * time.Hour)
		s.gets(200, "bob", "GET /data")
		s.gets(200, "bob", "POST /export")
		spend(470)
		s.gets(200, "bob", "POST /export")
		s.gets(200, "bob", "GET /quota", "  2031-03-03  9990\n  2031-03-04  1\nprepaid: 490 used, 10 of 500 left\n  2031-03-04  490\noverage: 20 used")
	},
	"a stream stops in debt": func(_ *testing.T, s *site) {
		s.gets(200, "alice", "GET /stream?tokens=5000", "data: 1025 tokens\n\ndata: stopped: out of tokens")
		s.gets(429, "alice", "GET /stream", "tokens")
		s.gets(200, "alice", "GET /quota", "tokens: 1025 used, 0 of 1000 left")
	},
	"a client that disconnects pays for what was made": func(t *testing.T, s *site) {
		chunks := 0
		s.generate = func(ctx context.Context) {
			if chunks++; chunks > 1 {
				<-ctx.Done()
			}
		}
		used := func() int64 {
			d, err := s.limiter.Peek(t.Context(), core.Check{Name: "tokens", Key: "alice", Limit: plans["free"].tokens})
			assert.OK(t, err)
			return d.Used
		}
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url+"/stream", nil)
		r.Header.Set("Authorization", "Bearer alice-token")
		response, err := http.DefaultClient.Do(r)
		assert.OK(t, err)
		first, _ := bufio.NewReader(response.Body).ReadString('\n')
		assert.Equal(t, "the first chunk", first, "data: 25 tokens\n")
		assert.Equal(t, "reserved", used(), reservedTokens)
		assert.OK(t, response.Body.Close())
		redistest.Eventually(t, "the settlement", func() bool { return used() == tokensPerChunk })
	},
	"one notice at 80% in each period": func(t *testing.T, s *site) {
		log := make(lines, 100)
		s.notices.logger = slog.New(slog.NewTextHandler(log, nil))
		s.gets(200, "alice", "GET /stream?tokens=799")
		assert.Equal(t, "notices below the mark", len(log), 0)
		for range 3 { // Each reservation passes the mark, and is given back.
			s.send("alice", "GET /stream?tokens=0")
		}
		assert.Equal(t, "notices", len(log), 1)
		assert.Contains(t, <-log, "80%", "account=alice", "rule=tokens")
		s.Advance(29 * 24 * time.Hour) // into April
		s.gets(200, "alice", "GET /stream?tokens=800")
		assert.Equal(t, "notices in the next period", len(log), 1)
		assert.Equal(t, "its end", strings.Contains(<-log, "-05-01T"), true)
	},
}

func TestMetering(t *testing.T) { tell(t, meteringStories) }
