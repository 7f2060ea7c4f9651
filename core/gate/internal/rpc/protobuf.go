package rpc

import (
	"encoding/binary"
	"strings"
	"time"
)

// A refusal needs only these few protobuf messages. They are encoded here so that a
// program that serves no RPC compiles no protobuf library.

const retryInfoType = "google.rpc.RetryInfo"

// retryInfo encodes a google.rpc.RetryInfo, whose one field is a google.protobuf.Duration.
func retryInfo(wait time.Duration) []byte {
	delay := appendNumber(nil, 1, uint64(wait/time.Second))
	delay = appendNumber(delay, 2, uint64(wait%time.Second))
	return appendBytes(nil, 1, delay)
}

// statusMessage encodes a google.rpc.Status, with the wait in a google.protobuf.Any.
func (f refusal) statusMessage() []byte {
	detail := appendBytes(nil, 1, []byte("type.googleapis.com/"+retryInfoType))
	detail = appendBytes(detail, 2, retryInfo(f.wait))

	status := appendNumber(nil, 1, uint64(f.code))
	status = appendBytes(status, 2, []byte(strings.ToValidUTF8(f.message, "?")))
	return appendBytes(status, 3, detail)
}

func appendNumber(message []byte, field byte, value uint64) []byte {
	return binary.AppendUvarint(append(message, field<<3), value)
}

func appendBytes(message []byte, field byte, value []byte) []byte {
	const lengthDelimited = 2
	message = binary.AppendUvarint(append(message, field<<3|lengthDelimited), uint64(len(value)))
	return append(message, value...)
}
