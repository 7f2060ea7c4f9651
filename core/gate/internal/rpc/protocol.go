// Package rpc speaks as much gRPC, gRPC-Web and Connect as a rate limiter needs: it
// refuses a call in the caller's protocol, and reads a call's outcome from its response.
//
// What a request claims to be chooses only the form of a refusal. An outcome is read by
// what the handler says that it sent, so a client's claim cannot earn it a refund.
package rpc

import (
	"net/http"
	"strings"
)

type protocol uint8

const (
	plainHTTP protocol = iota
	grpc
	grpcWeb
	grpcWebText // gRPC-Web with its body in base64
	connectStream
	connectUnary
)

// mediaType returns a header's Content-Type in lower case, without parameters.
func mediaType(header http.Header) string {
	name, _, _ := strings.Cut(header.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(name))
}

// protocolOfBody recognises the protocols that have a content type of their own. These
// are also the ones that answer HTTP 200 whatever the outcome.
func protocolOfBody(header http.Header) protocol {
	switch base, _, _ := strings.Cut(mediaType(header), "+"); base {
	case "application/grpc":
		return grpc
	case "application/grpc-web":
		return grpcWeb
	case "application/grpc-web-text":
		return grpcWebText
	case "application/connect":
		return connectStream
	}
	return plainHTTP
}

func protocolOfRequest(r *http.Request) protocol {
	versioned := r.Header.Get("Connect-Protocol-Version") != ""
	switch r.Method {
	case http.MethodPost:
		if p := protocolOfBody(r.Header); p != plainHTTP && (p != grpc || r.ProtoMajor >= 2) { // gRPC needs HTTP/2.
			return p
		}
		if versioned || mediaType(r.Header) == "application/proto" {
			return connectUnary
		}
	case http.MethodGet:
		if versioned || r.URL.Query().Get("connect") == "v1" {
			return connectUnary
		}
	}
	return plainHTTP
}

// A body is a series of frames: a byte of flags, four bytes of length, and a payload.
const (
	framePrefixSize = 5

	flagCompressed = 0x01
	flagEndStream  = 0x02 // marks Connect's last frame
	flagTrailers   = 0x80 // marks gRPC-Web's last frame
)
