package rpc

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// Outcome reads how an RPC ended from its response. Its zero value is ready to use.
type Outcome struct {
	started  bool
	protocol protocol
	frames   *frameScanner // set for every protocol that has frames
}

// NeedsBody reports whether the body is an RPC's frames, which must then be given to
// Write. Call it before each write, with the response's header.
func (o *Outcome) NeedsBody(header http.Header) bool {
	if !o.started {
		o.started, o.protocol = true, protocolOfBody(header)
		switch o.protocol {
		case grpcWeb, grpcWebText:
			o.frames = &frameScanner{lastFlag: flagTrailers, base64: o.protocol == grpcWebText}
		case grpc:
			o.frames = &frameScanner{} // Its outcome is in the trailers.
		case connectStream:
			o.frames = &frameScanner{lastFlag: flagEndStream}
		}
	}
	return o.frames != nil
}

// Write takes the next part of a body that NeedsBody asked for. It never fails.
func (o *Outcome) Write(p []byte) (int, error) {
	o.frames.scan(p)
	return len(p), nil
}

// SentMessage reports whether the body has had a frame other than the outcome.
func (o *Outcome) SentMessage() bool { return o.frames != nil && o.frames.sawMessage }

// Status returns the HTTP status that a finished response stands for. That is the status
// sent, unless it is an RPC's 200: then it is that of the RPC's code, or zero if the code
// cannot be seen.
func (o *Outcome) Status(sent int, header http.Header) int {
	if sent != http.StatusOK {
		return sent
	}
	inBody := o.NeedsBody(header)
	switch {
	case o.protocol == plainHTTP:
		return sent
	case o.protocol == connectStream:
		return statusOfConnectEnd(o.lastPayload())
	case inBody && o.frames.inLastFrame:
		return statusOfWebTrailers(o.lastPayload())
	}
	if trailer := header[http.TrailerPrefix+"Grpc-Status"]; len(trailer) > 0 {
		return statusOfNumber(trailer[0])
	}
	return statusOfNumber(header.Get("Grpc-Status"))
}

// lastPayload returns the last frame's payload, or nil if it is not whole, or is
// compressed with anything but gzip.
func (o *Outcome) lastPayload() []byte {
	payload, compressed := o.frames.lastFrame()
	if !compressed {
		return payload
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(payload))
	if err != nil {
		return nil
	}
	if payload, err = io.ReadAll(io.LimitReader(unzipped, maxLastFrame+1)); err != nil || len(payload) > maxLastFrame {
		return nil
	}
	return payload
}

func statusOfConnectEnd(payload []byte) int {
	var end connectEnd
	switch err := json.Unmarshal(payload, &end); {
	case err != nil:
		return 0
	case end.Error == nil:
		return http.StatusOK
	}
	return statusOfName(end.Error.Code)
}

func statusOfWebTrailers(payload []byte) int {
	for line := range strings.Lines(string(payload)) {
		if name, value, _ := strings.Cut(line, ":"); strings.EqualFold(name, "grpc-status") {
			return statusOfNumber(strings.TrimSpace(value))
		}
	}
	return 0
}
