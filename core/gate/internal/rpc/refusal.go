package rpc

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// IsCall reports whether r is a gRPC, gRPC-Web or Connect call.
func IsCall(r *http.Request) bool { return protocolOfRequest(r) != plainHTTP }

// Refuse answers a call in its own protocol, with the code that stands for an HTTP status.
// wait is zero if no wait is known to help.
func Refuse(w http.ResponseWriter, r *http.Request, status int, message string, wait time.Duration) {
	p := protocolOfRequest(r)
	f := refusal{code: codeOfRefusal(status), message: message, wait: (wait + time.Millisecond - 1).Truncate(time.Millisecond)}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if p == connectUnary {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(f.connectError()) // This fails only if the client has gone.
		return
	}
	w.Header().Set("Content-Type", mediaType(r.Header))
	if p == connectStream {
		w.WriteHeader(http.StatusOK)
		_, _ = w.Write(f.connectEndFrame())
		return
	}
	f.setGRPCHeaders(w.Header())
	w.WriteHeader(http.StatusOK)
}

type refusal struct {
	code    code
	message string
	wait    time.Duration
}

// setGRPCHeaders makes a response of headers alone, which gRPC calls Trailers-Only.
// Clients retry by themselves only after a response of that form.
func (f refusal) setGRPCHeaders(header http.Header) {
	const pushback, doNotRetry = "Grpc-Retry-Pushback-Ms", "-1"
	header.Set("Grpc-Status", strconv.Itoa(int(f.code)))
	header.Set("Grpc-Message", percentEncode(f.message))
	if f.wait > 0 {
		header.Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(f.statusMessage()))
	}
	// Clients read the pushback as a signed 32-bit number.
	if milliseconds := f.wait.Milliseconds(); 0 < milliseconds && milliseconds <= math.MaxInt32 {
		header.Set(pushback, strconv.FormatInt(milliseconds, 10))
	} else if f.code == resourceExhausted {
		header.Set(pushback, doNotRetry)
	}
}

func percentEncode(message string) string {
	var encoded strings.Builder
	for _, c := range []byte(message) {
		if c < ' ' || c > '~' || c == '%' {
			fmt.Fprintf(&encoded, "%%%02X", c)
		} else {
			encoded.WriteByte(c)
		}
	}
	return encoded.String()
}

type connectError struct {
	Code    string          `json:"code"`
	Message string          `json:"message"`
	Details []connectDetail `json:"details,omitempty"`
}

type connectDetail struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

// connectEnd is the payload of a Connect stream's last frame.
type connectEnd struct {
	Error *connectError `json:"error"`
}

func (f refusal) connectError() *connectError {
	e := &connectError{Code: codes[f.code].name, Message: f.message}
	if f.wait > 0 {
		e.Details = []connectDetail{{retryInfoType, base64.RawStdEncoding.EncodeToString(retryInfo(f.wait))}}
	}
	return e
}

func (f refusal) connectEndFrame() []byte {
	payload, _ := json.Marshal(connectEnd{f.connectError()}) // Strings always marshal.
	return append(binary.BigEndian.AppendUint32([]byte{flagEndStream}, uint32(len(payload))), payload...)
}
