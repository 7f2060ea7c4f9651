package rpc

import (
	"net/http"
	"strconv"
)

// code is an RPC's outcome, numbered as in gRPC.
type code uint8

const (
	ok code = iota
	canceled
	unknown
	invalidArgument
	deadlineExceeded
	notFound
	alreadyExists
	permissionDenied
	resourceExhausted
	failedPrecondition
	aborted
	outOfRange
	unimplemented
	internal
	unavailable
	dataLoss
	unauthenticated
)

const statusClientGone = 499

// codes gives each code's name in Connect, and the HTTP status that it stands for.
var codes = [...]struct {
	name   string
	status int
}{
	ok:                 {"", http.StatusOK},
	canceled:           {"canceled", statusClientGone},
	unknown:            {"unknown", http.StatusInternalServerError},
	invalidArgument:    {"invalid_argument", http.StatusBadRequest},
	deadlineExceeded:   {"deadline_exceeded", http.StatusGatewayTimeout},
	notFound:           {"not_found", http.StatusNotFound},
	alreadyExists:      {"already_exists", http.StatusConflict},
	permissionDenied:   {"permission_denied", http.StatusForbidden},
	resourceExhausted:  {"resource_exhausted", http.StatusTooManyRequests},
	failedPrecondition: {"failed_precondition", http.StatusBadRequest},
	aborted:            {"aborted", http.StatusConflict},
	outOfRange:         {"out_of_range", http.StatusBadRequest},
	unimplemented:      {"unimplemented", http.StatusNotImplemented},
	internal:           {"internal", http.StatusInternalServerError},
	unavailable:        {"unavailable", http.StatusServiceUnavailable},
	dataLoss:           {"data_loss", http.StatusInternalServerError},
	unauthenticated:    {"unauthenticated", http.StatusUnauthorized},
}

// codeOfRefusal returns the code for a refusal's HTTP status.
func codeOfRefusal(status int) code {
	if status == http.StatusInternalServerError {
		return internal // Three codes stand for 500.
	}
	for c := range codes {
		if codes[c].status == status {
			return code(c)
		}
	}
	if status < http.StatusInternalServerError {
		return failedPrecondition
	}
	return internal
}

// statusOfNumber returns the HTTP status for a value of grpc-status, or zero if it is no code.
func statusOfNumber(text string) int {
	if c, err := strconv.ParseUint(text, 10, 8); err == nil && int(c) < len(codes) {
		return codes[c].status
	}
	return 0
}

// statusOfName returns the HTTP status for a Connect error's code, or zero if it is no code.
func statusOfName(name string) int {
	for _, c := range codes[canceled:] {
		if c.name == name {
			return c.status
		}
	}
	return 0
}
