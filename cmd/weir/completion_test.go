package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func TestCompletion(t *testing.T) {
	term, _ := start(t)
	assert.Contains(t, term.ok(`eval "$(weir completion bash)" && complete -p weir`), "__start_weir")
	for _, shell := range []string{"zsh", "fish", "powershell"} {
		assert.Contains(t, term.ok("weir completion "+shell), "__complete")
	}
	unreachable := fmt.Sprintf("show --redis 127.0.0.1:%d --rule ''", redistest.FreePort(t))
	for typed, wanted := range map[string]string{
		"unb":                 "unblock",
		"set --perc":          "--percent",
		"set alice --rule ''": "api",
		"show --topology ''":  "single sentinel cluster ring",
		"show ''":             "",
		unreachable:           "",
	} {
		// This is what each shell's script runs. The last line, ":4", keeps file names out.
		offered, _, _ := term.run("weir __completeNoDesc " + typed)
		assert.Equal(t, typed, strings.Join(strings.Fields(offered), " "), strings.TrimSpace(wanted+" :4"))
	}
}
