package counter

import (
	"encoding/json"
	"fmt"
)

// These are filled as package core is initialised, and only read after that.
var (
	kinds    = map[string]*Kind{}
	decoders = map[string]func([]byte) (Limit, error){}
)

// KindOf returns the kind of a limit type, or nil.
func KindOf(typ string) *Kind { return kinds[typ] }

// Register lets Decode read the limits of type L, and returns their kind.
func Register[L Limit](kind Kind) *Kind {
	decoders[kind.Type] = func(text []byte) (Limit, error) {
		var limit L
		err := json.Unmarshal(text, &limit)
		return limit, err
	}
	kinds[kind.Type] = &kind
	return &kind
}

// Decode reads a limit from its JSON, which live limiters publish for their operator.
func Decode(typ string, text []byte) (Limit, error) {
	decode, known := decoders[typ]
	if !known {
		return nil, fmt.Errorf("there is no limit type %q", typ)
	}
	return decode(text)
}
