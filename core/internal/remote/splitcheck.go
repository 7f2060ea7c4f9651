package remote

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/core/internal/counter"
	"github.com/weir/weir/core/internal/remote/wire"
)

const (
	// This many keys all land on one server of two about once in 8 million tries.
	markedKeys = 24

	markScript   = `for _, key in ipairs(KEYS) do redis.call('SETEX', key, '60', '') end return 0`
	unmarkScript = `return redis.call('DEL', unpack(KEYS))`
)

var errTagsIgnored = errors.New(`a proxy ignores the hash tag in a key, so each counter needs a script of its own; set its hash tag to "{}"`)

func (s *Store) becomeSharded() {
	if s.router.BecomeSharded() {
		s.Logger.Info("weir: Redis has several shards behind its address, so Sharded is now on")
	}
}

// findKeysThatHold looks for a proxy that routes a script by its first key and checks no other.
// Such a proxy gives no error, but a counter would have a copy on every server. It waits on the network.
func (s *Store) findKeysThatHold(ctx context.Context) error {
	for !s.keysHold.Load() {
		sharded := s.router.Sharded()
		switch apart, err := s.markAndFind(ctx, sharded); {
		case errors.Is(err, errCrossSlot):
		case err != nil:
			return err
		case apart && !sharded:
			s.becomeSharded()
		default:
			if apart && !s.tagsIgnored.Swap(true) {
				s.Logger.Warn("weir: " + errTagsIgnored.Error())
			}
			s.keysHold.Store(true)
		}
	}
	return nil
}

// markAndFind writes keys in one script, as a batch would, and looks for each in a script of
// its own. It reports whether some were on another server. With sameTag they are one client's.
func (s *Store) markAndFind(ctx context.Context, sameTag bool) (apart bool, err error) {
	keys, unique := make([]string, markedKeys), rand.Text()
	for i := range keys {
		name, client := rand.Text(), unique // Names that differ in one byte fool a weak hash.
		if !sameTag {
			client += name
		}
		it := pingItem(name, counter.DigestOf(client), pingLimit{})
		keys[i] = wire.Key(s.Prefix, &it)
	}
	// What is left for the last command lies on the wrong server.
	var strays *redis.Cmd
	_, err = s.rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.Eval(ctx, markScript, keys)
		for i := range keys {
			pipe.Eval(ctx, unmarkScript, keys[i:i+1])
		}
		strays = pipe.Eval(ctx, unmarkScript, keys)
		return nil
	})
	if err != nil {
		return false, s.explain(err, !sameTag)
	}
	count, err := strays.Int()
	return count > 0, err
}
