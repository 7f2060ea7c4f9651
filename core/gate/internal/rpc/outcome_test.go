package rpc

import (
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testkit/assert"
)

func frame(flags byte, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{flags}, uint32(len(payload)))) + payload
}

func TestTheOutcomeInABodyIsReadInPiecesOfAnySize(t *testing.T) {
	const web, text, connect = "application/grpc-web+proto", "application/grpc-web-text", "application/connect+json"
	encode := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	success, failure := frame(flagTrailers, "grpc-status: 0\r\n"), frame(flagTrailers, "a: b\r\nGrpc-Status:16\r\n")
	for name, c := range map[string]struct {
		contentType, body string
		status            int
	}{
		"success":                     {web, frame(0, "") + success, 200},
		"a message like a last frame": {web, frame(0, success) + failure, 401},
		"base64 with inner padding":   {text, encode(frame(0, "hi")) + encode(failure), 401},
		"bad base64":                  {text, "????" + encode(success), 0},
		"no last frame":               {web, frame(0, "hi"), 0},
		"a last frame cut short":      {web, success[:len(success)-1], 0},
		"bytes after the last frame":  {web, success + "x", 0},
		"a code out of range":         {web, frame(flagTrailers, "grpc-status: 17"), 0},
		"a stream that ends well":     {connect, frame(0, "hi") + frame(flagEndStream, "{}"), 200},
		"a stream that fails":         {connect, frame(flagEndStream, `{"error":{"code":"not_found"}}`), 404},
		"an error with no code":       {connect, frame(flagEndStream, `{"error":{}}`), 0},
		"an unknown compression":      {connect, frame(flagEndStream|flagCompressed, "{}"), 0},
		"a last frame too large":      {connect, frame(flagEndStream, "{}"+strings.Repeat(" ", maxLastFrame)), 0},
		"gRPC with no status":         {"application/grpc", frame(0, "hi"), 0},
		"plain HTTP":                  {"text/plain", failure, 200},
	} {
		for _, size := range []int{1, 3, 7, len(c.body)} {
			var outcome Outcome
			header := http.Header{"Content-Type": {c.contentType}}
			for piece := range slices.Chunk([]byte(c.body), size) {
				if outcome.NeedsBody(header) {
					_, _ = outcome.Write(piece)
				}
			}
			assert.Equal(t, name, outcome.Status(http.StatusOK, header), c.status)
		}
	}
}
