// Package lua holds the script that weir runs in Redis.
package lua

import (
	"embed"
	"strings"
)

//go:embed *.lua
var files embed.FS

// Script returns the source of the script, for review or for SCRIPT LOAD.
// Its text and its arguments are private to weir and change between releases.
func Script() string {
	// Shared parts, then the limit types by name, then the driver.
	order := []string{"prelude.lua", "records.lua", "hits.lua"}
	entries, _ := files.ReadDir(".") // embedded, so it cannot fail
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "limit_") {
			order = append(order, entry.Name())
		}
	}
	var script strings.Builder
	for _, name := range append(order, "driver.lua") {
		source, _ := files.ReadFile(name)
		script.Write(source)
	}
	return script.String()
}
