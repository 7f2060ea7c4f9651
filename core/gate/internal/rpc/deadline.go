package rpc

import (
	"net/http"
	"strconv"
	"time"
)

var grpcUnits = map[byte]time.Duration{
	'H': time.Hour, 'M': time.Minute, 'S': time.Second, 'm': time.Millisecond, 'u': time.Microsecond, 'n': time.Nanosecond,
}

// CutByClient reports whether a call that failed after some time may have done so by the deadline that its
// client chose. A handler can give such a failure any code.
func CutByClient(r *http.Request, status int, took time.Duration) bool {
	passed := func(count string, unit time.Duration) bool {
		units, _ := strconv.ParseInt(count, 10, 64) // One that cannot be read has passed.
		return status == http.StatusGatewayTimeout || float64(took) >= float64(units)*float64(unit)
	}
	connect, grpc := r.Header.Get("Connect-Timeout-Ms"), r.Header.Get("Grpc-Timeout")
	return status != http.StatusOK && (connect != "" && passed(connect, time.Millisecond) ||
		grpc != "" && passed(grpc[:len(grpc)-1], grpcUnits[grpc[len(grpc)-1]]))
}
