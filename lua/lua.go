// Package lua holds the script that weir runs in Redis.
package lua

import (
	"embed"
	"strings"
)

//go:embed *.lua
var files embed.FS

// setUpParts are the body of the script's setUp function. On each call Redis
// builds every function that the script reaches, and every variable that one
// captures. So each type is a branch that returns, and the shared parts come just
// before the types that need them.
var setUpParts = []string{
	"window", "fixed_window", "quota", "blocklist",
	"muldiv", "sliding_window", "token_bucket",
	"collections", "in_flight",
	"hit_log", "sliding_log", "lockout",
}

// Script returns the source of the script, for review or for SCRIPT LOAD.
// Its text and its arguments are private to weir and change between releases.
func Script() string {
	return join("prelude", "records") +
		"local function setUp(op, now, ttl, kind, cost, max, per, x, y, stamp)\n\n" + join(setUpParts...) + "end\n\n" +
		join("driver")
}

func join(names ...string) string {
	var joined strings.Builder
	for _, name := range names {
		source, err := files.ReadFile(name + ".lua")
		if err != nil {
			panic(err) // a name above is misspelled
		}
		joined.Write(append(source, '\n'))
	}
	return joined.String()
}
