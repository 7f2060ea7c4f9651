package nethttp

import "net/http"

// unwrittenStatus returns the status of a response to which the handler wrote nothing,
// or zero if it is not known. In net/http that is a 200. But a framework that runs this
// middleware as one of its own may send a failure without using the middleware's writer,
// or after the middleware has returned.
func unwrittenStatus(w http.ResponseWriter) int {
	for {
		switch outer := w.(type) {
		case interface{ Before(func()) }: // echo's writer. It has yet to send any error that a handler returned.
			return 0
		case interface{ Status() int }: // gin's writer is one of these. Its handlers write to it directly.
			if outer.Status() != 0 {
				return outer.Status()
			}
		}
		wrapper, wraps := w.(interface{ Unwrap() http.ResponseWriter })
		if !wraps {
			return http.StatusOK
		}
		w = wrapper.Unwrap()
	}
}
