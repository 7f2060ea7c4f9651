// Package lua holds the script that weir runs in Redis.
package lua

import (
	"embed"
	"strings"
)

//go:embed *.lua
var files embed.FS

// limitTypes are the body of the script's setUp function. Redis builds every
// function that a script reaches on each call, so each type is a branch that
// returns, and the types that must be fastest come first.
var limitTypes = []string{
	"fixed_window", "sliding_window", "token_bucket", "quota", "blocklist",
	"lists", "sliding_log", "lockout", "in_flight",
}

// Script returns the source of the script, for review or for SCRIPT LOAD.
// Its text and its arguments are private to weir and change between releases.
func Script() string {
	return join("prelude", "records") +
		"local function setUp(kind, cost, max, per, x, y, stamp)\n\n" + join(limitTypes...) + "end\n\n" +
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
