package recorder

import "net/http"

// Logging middleware often wraps the writer in a type that has no Hijack method, but
// has Unwrap. http.ResponseController would follow Unwrap past the recorder and hijack
// the connection unseen, and the request would pass for a 200 and earn a refund. So in
// that case Unwrap is made to lead to a writer that is watched too.

type unwrapper interface{ Unwrap() http.ResponseWriter }

// hiddenHijacker returns what w unwraps to, if a hijack of w is possible only by
// unwrapping it, and otherwise nil.
func hiddenHijacker(w http.ResponseWriter) http.ResponseWriter {
	outer, unwraps := w.(unwrapper)
	if _, hijacks := w.(http.Hijacker); hijacks || !unwraps {
		return nil
	}
	inner := outer.Unwrap()
	if _, hijacks := inner.(http.Hijacker); hijacks || hiddenHijacker(inner) != nil {
		return inner
	}
	return nil
}

// unwrappingTo returns w with an Unwrap that leads to inner. Of w's optional interfaces
// it keeps only [http.Flusher], the one that such wrappers commonly have.
func unwrappingTo(w, inner http.ResponseWriter) http.ResponseWriter {
	if flusher, ok := w.(http.Flusher); ok {
		return flushingDetour{detour{w, inner}, flusher}
	}
	return detour{w, inner}
}

type detour struct {
	http.ResponseWriter
	inner http.ResponseWriter
}

func (d detour) Unwrap() http.ResponseWriter { return d.inner }

type flushingDetour struct {
	detour
	http.Flusher
}
