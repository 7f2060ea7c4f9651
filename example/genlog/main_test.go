package main

import (
	"os"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
)

func TestTheShippedLogIsTheGenerators(t *testing.T) {
	shipped, err := os.ReadFile("../access.log")
	assert.OK(t, err)
	if string(shipped) != generate() {
		t.Fatal("the log differs; run: go run ./example/genlog > example/access.log")
	}
}
