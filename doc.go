// Package weir is rate-limiting middleware for net/http, gin and echo, counted in
// Redis. This package is empty: create a limiter with core, choose keys with
// keyfunc, and apply rules with nethttp, ginmw or echomw.
package weir
