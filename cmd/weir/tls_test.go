package main

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func TestTLS(t *testing.T) {
	t.Parallel()
	server, secure := redistest.StartTLS(t)
	// The one file holds a self-signed certificate and its key, so it serves every flag.
	file := server.Client().ConfigGet(t.Context(), "tls-cert-file").Val()["tls-cert-file"]
	term, trust := newTerminal(t, "rediss://"+secure.Addr), " --tls-ca "+shellQuote(file)

	term.fails("weir block x", exitFailure, "--tls-ca")
	term.fails("weir block x --redis redis://"+secure.Addr, exitFailure, "rediss://")
	term.fails("weir block x --redis redis://"+secure.Addr+trust, exitWrongCall, "rediss://")
	term.fails("weir block x --tls-ca /dev/null", exitWrongCall, "no PEM certificate")
	_, undo, _ := strings.Cut(term.ok("weir block x"+trust), "Undo: ")
	assert.Contains(t, term.ok(undo), "Removed the block for x")

	server.Do("config", "set", "tls-ca-cert-file", file)
	server.Do("config", "set", "tls-auth-clients", "yes")
	term.fails("weir block x"+trust, exitFailure, "--tls-cert")
	_, undo, _ = strings.Cut(term.ok("weir block x"+trust+" --tls-cert "+shellQuote(file)+" --tls-key "+shellQuote(file)), "Undo: ")
	assert.Contains(t, term.ok(undo), "Removed the block for x")
}
