package core_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core"
	"github.com/weir/weir/internal/testkit/assert"
	"github.com/weir/weir/internal/testkit/redistest"
)

func TestAKilledProcessLosesItsSlot(t *testing.T) {
	t.Parallel()
	const addrVariable = "WEIR_TEST_SLOT_HOLDER"
	slot := check(core.InFlight{Max: 1, Lease: 2 * sec})
	if addr := os.Getenv(addrVariable); addr != "" {
		fmt.Println(allow(t, newLimiter(t, redis.NewClient(&redis.Options{Addr: addr}), core.Options{}), slot).Allowed)
		_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed, or its parent ends
		return
	}
	server := redistest.Start(t)
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), addrVariable+"="+server.Addr)
	_, err := holder.StdinPipe()
	assert.OK(t, err)
	output, err := holder.StdoutPipe()
	assert.OK(t, err)
	assert.OK(t, holder.Start())
	held, _ := bufio.NewReader(output).ReadString('\n')
	assert.Equal(t, "the holder got the slot", held, "true\n")

	l, start := newLimiter(t, server.Client(), core.Options{}), time.Now()
	redistest.Eventually(t, "its first lease is over", func() bool {
		assert.Equal(t, "free while the holder lives", peek(t, l, slot).Allowed, false)
		return time.Since(start) > 2*sec
	})
	assert.OK(t, holder.Process.Kill())
	_ = holder.Wait()
	redistest.Eventually(t, "the slot is free", func() bool { return peek(t, l, slot).Allowed })
}
