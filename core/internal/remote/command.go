package remote

import (
	"bytes"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/lua"
)

var (
	source = []byte(lua.Script())
	digest = []byte(redis.NewScript(string(source)).Hash())
	// unknownDigest names no script, and as a script's source it does not compile.
	unknownDigest = bytes.Repeat([]byte("0"), len(digest))
)

// command is a script call that go-redis never sends twice, because a call whose
// reply is lost may have been charged.
type command struct{ *redis.StringCmd }

// NoRetry tells go-redis not to resend the command.
func (command) NoRetry() bool { return true }

// guardedScript is the argument that names the script. go-redis marshals it only
// when it has a working connection, just before it writes. That is the one sign
// that a command is leaving, and the last chance to make it harmless.
type guardedScript struct {
	text     []byte
	mayWrite func() bool
}

// MarshalBinary implements [encoding.BinaryMarshaler].
func (g *guardedScript) MarshalBinary() ([]byte, error) {
	if !g.mayWrite() {
		return unknownDigest, nil
	}
	return g.text, nil
}

// String is what the client's hooks print.
func (g *guardedScript) String() string { return string(g.text) }
