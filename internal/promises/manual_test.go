package promises

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	assert.OK(t, err)
	return string(text)
}

func withoutLayout(code string) string { return strings.Join(strings.Fields(code), " ") }

// A snippet is a whole program, or an excerpt of a runnable Example.
func TestEveryGoSnippetCompiles(t *testing.T) {
	files("*.go")
	var examples string
	for _, path := range append(files("example_test.go"), files("examples/*_test.go")...) {
		examples += withoutLayout(read(t, path))
	}
	programs := 0
	for _, page := range files("*.md") {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(t, page), -1) {
			if code := block[1]; strings.HasPrefix(code, "package main") {
				program := filepath.Join(t.TempDir(), "main.go")
				assert.OK(t, os.WriteFile(program, []byte(code), 0o600))
				goTool(t, "build", "-o", os.DevNull, program)
				programs++
			} else if !strings.Contains(examples, withoutLayout(code)) {
				t.Errorf("%s has a snippet that is in no Example:\n%s", page, code)
			}
		}
	}
	assert.Equal(t, "the manual has a whole program", programs > 0, true)
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range files("*.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			heading := regexp.MustCompile(`(?mi)^#+ ` + strings.ReplaceAll(regexp.QuoteMeta(link[2]), "-", `\W+`) + `$`)
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.MatchString(read(t, target)) {
				t.Errorf("%s has the broken link %s", page, link[0])
			}
		}
	}
}
