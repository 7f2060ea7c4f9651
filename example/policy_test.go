package main

import (
	"net/http"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
)

func TestServesItsPolicyFile(t *testing.T) {
	s := launch(t, config{framework: "nethttp", topology: "single", policy: "policy.yaml"})
	assert.Equal(t, "greetings", s.served(7, "", "GET /hello"), 5)
	assert.Equal(t, "calls that only rules.go limits", s.served(12, "", "POST /shops/acme/domains"), 12)
	s.gets(http.StatusOK, "alice", "GET /stream?tokens=25", "done")
}
