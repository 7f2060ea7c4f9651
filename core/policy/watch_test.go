package policy_test

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/core"
	"github.com/weir/weir/core/gate"
	"github.com/weir/weir/core/policy"
	"github.com/weir/weir/internal/testkit/assert"
)

// watched is a policy file under Watch. Its path is a symbolic link.
type watched struct {
	t        *testing.T
	path     string
	rules    *gate.RuleSet
	stop     context.CancelFunc
	logLines atomic.Int64
}

func (w *watched) Write(line []byte) (int, error) {
	w.logLines.Add(int64(strings.Count(string(line), "\n")))
	return len(line), nil
}

func named(name string) string { return strings.Replace(plain, "api", name, 1) }

func watch(t *testing.T) *watched {
	w := &watched{t: t, path: filepath.Join(t.TempDir(), "policy.yaml")}
	w.swapLink(named("old"))
	ctx, stop := context.WithCancel(t.Context())
	rules, err := policy.Watch(ctx, w.path, policy.Options{Logger: slog.New(slog.NewTextHandler(w, nil))})
	w.rules, w.stop = rules, stop
	assert.OK(t, err)
	return w
}

func (w *watched) rewrite(text string) { assert.OK(w.t, os.WriteFile(w.path, []byte(text), 0o600)) }

func (w *watched) renameOver(text string) {
	assert.OK(w.t, os.WriteFile(w.path+".new", []byte(text), 0o600))
	assert.OK(w.t, os.Rename(w.path+".new", w.path))
}

func (w *watched) swapLink(text string) {
	target := filepath.Join(w.t.TempDir(), "target.yaml")
	assert.OK(w.t, os.WriteFile(target, []byte(text), 0o600))
	assert.OK(w.t, os.Symlink(target, w.path+".new"))
	assert.OK(w.t, os.Rename(w.path+".new", w.path))
}

func (w *watched) inForceAfter(wait time.Duration, name string) {
	w.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	assert.Equal(w.t, "the rule in force", w.rules.Rules()[0].Name, name)
}

func TestWatchFollowsEachKindOfChange(t *testing.T) {
	for kind, change := range map[string]func(*watched, string){"rewrite": (*watched).rewrite, "rename": (*watched).renameOver, "link": (*watched).swapLink} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := watch(t)
				change(w, named("new"))
				w.inForceAfter(999*time.Millisecond, "old")
				w.inForceAfter(501*time.Millisecond, "new")
				w.stop()
				change(w, named("late"))
				w.inForceAfter(5*time.Second, "new")
			})
		})
	}
}

func TestWatchKeepsTheLastGoodRules(t *testing.T) {
	for fault, spoil := range map[string]func(*watched){
		"bad":     func(w *watched) { w.rewrite("rules: [{}, {}]") },
		"empty":   func(w *watched) { w.rewrite("") },
		"missing": func(w *watched) { assert.OK(w.t, os.Remove(w.path)) },
	} {
		t.Run(fault, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := watch(t)
				spoil(w)
				w.inForceAfter(time.Minute, "old")
				assert.Equal(t, "log lines", w.logLines.Load(), 1)
				w.rewrite(named("new"))
				w.inForceAfter(3*time.Second, "new")
			})
		})
	}
}

func TestWatchWaitsForAFileThatKeepsChanging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t)
		for _, name := range []string{"a", "b", "c", "d"} {
			w.rewrite(named(name))
			w.inForceAfter(900*time.Millisecond, "old")
		}
		w.inForceAfter(time.Second, "d")
	})
}

func TestWatchNeedsAGoodFileToStart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	_, err := policy.Watch(t.Context(), path, app)
	assert.Error(t, err, fs.ErrNotExist, path)
	assert.OK(t, os.WriteFile(path, nil, 0o600))
	_, err = policy.Watch(t.Context(), path, app)
	assert.Error(t, err, core.ErrInvalid, path, "empty")
}
