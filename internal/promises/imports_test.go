package promises

import (
	"slices"
	"strings"
	"testing"
)

// dependencies returns all that a package compiles, less the standard library.
func dependencies(t *testing.T, pkg string) []string {
	t.Helper()
	return strings.Fields(goTool(t, "list", "-deps", "-f", "{{if and .DepOnly (not .Standard)}}{{.ImportPath}}{{end}}", pkg))
}

func TestImportsRunOneWay(t *testing.T) {
	files("*.go")
	const gin, echo, prometheus = "github.com/gin-gonic/", "github.com/labstack/", "github.com/prometheus/"
	// chi's middleware package adds debugging routes to http.DefaultServeMux.
	const chi, chiMiddleware = "github.com/go-chi/", "github.com/go-chi/chi/v5/middleware"
	const yaml = "github.com/goccy/go-yaml" // Gin compiles it anyway.
	everywhere := []string{"github.com/spf13/", "google.golang.org/grpc", "connectrpc.com/", "github.com/alicebob/miniredis", module + "/internal/testkit/redistest", module + "/internal/testkit/assert", module + "/internal/testkit/apptest"}
	adapters := []string{module + "/nethttp", module + "/ginmw", module + "/echomw"}
	for pkg, forbidden := range map[string][]string{
		"lua":              {""}, // the standard library only
		"keyfunc":          {""},
		"core":             append([]string{yaml, gin, echo, prometheus, module + "/keyfunc", module + "/core/gate", module + "/core/prom"}, adapters...),
		"core/gate":        append([]string{yaml, gin, echo, prometheus}, adapters...),
		"core/policy":      append([]string{gin, echo, prometheus}, adapters...),
		"core/prom":        append([]string{gin, echo, module + "/keyfunc", module + "/core/gate"}, adapters...),
		"nethttp":          append([]string{yaml, chi, gin, echo, prometheus}, adapters...),
		"nethttp/chiroute": {chiMiddleware, gin, echo, prometheus},
		"ginmw":            append([]string{echo, prometheus}, adapters...),
		"echomw":           append([]string{yaml, gin, echo + "echo/v5", prometheus}, adapters...),
		"echomw/v5":        append([]string{yaml, gin, echo + "echo/v4", prometheus}, adapters...),
	} {
		for _, path := range dependencies(t, "./"+pkg) {
			if slices.ContainsFunc(slices.Concat(forbidden, everywhere), func(prefix string) bool { return strings.HasPrefix(path, prefix) }) {
				t.Errorf("%s compiles %s", pkg, path)
			}
		}
	}
}

// An outsider can write an adapter only if ours need nothing that an outsider lacks.
func TestAdaptersImportNothingInternal(t *testing.T) {
	files("*.go")
	for line := range strings.Lines(goTool(t, "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./nethttp/...", "./ginmw/...", "./echomw/...")) {
		paths := strings.Fields(line)
		for _, path := range paths[1:] {
			if slices.Contains(strings.Split(path, "/"), "internal") {
				t.Errorf("%s imports %s", paths[0], path)
			}
		}
	}
}

func TestCoreKnowsNoHTTP(t *testing.T) {
	files("*.go")
	for _, path := range strings.Fields(goTool(t, "list", "-f", `{{join .Imports " "}}`, "./core", "./core/internal/...")) {
		if strings.HasPrefix(path, "net/http") {
			t.Errorf("core imports %s", path)
		}
	}
}
