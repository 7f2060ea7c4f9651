package rpc

import (
	"encoding/base64"
	"encoding/binary"
)

// maxLastFrame bounds the memory that watching one response takes.
const maxLastFrame = 64 << 10

// frameScanner follows a body as it is written, in pieces of any size. It skips the
// messages and keeps only the last frame, which holds the outcome.
type frameScanner struct {
	lastFlag byte // the flag that marks the last frame
	base64   bool

	quantum     []byte // base64 characters that are not yet a group of four
	prefix      []byte // of the current frame
	missing     int64  // bytes of the current frame's payload that are still to come
	inLastFrame bool
	sawMessage  bool
	payload     []byte // of the last frame
	unreadable  bool
}

func (s *frameScanner) scan(p []byte) {
	if !s.base64 {
		s.scanBinary(p)
		return
	}
	// Servers pad each flush by itself, so the text is decoded one group at a time.
	var decoded [3]byte
	for _, c := range p {
		if s.quantum = append(s.quantum, c); len(s.quantum) == 4 {
			n, err := base64.StdEncoding.Decode(decoded[:], s.quantum)
			s.quantum, s.unreadable = s.quantum[:0], s.unreadable || err != nil
			s.scanBinary(decoded[:n])
		}
	}
}

func (s *frameScanner) scanBinary(p []byte) {
	for len(p) > 0 && !s.unreadable {
		switch {
		case s.missing > 0:
			n := min(s.missing, int64(len(p)))
			if s.inLastFrame {
				s.payload = append(s.payload, p[:n]...)
			}
			s.missing, p = s.missing-n, p[n:]
		case s.inLastFrame: // Nothing may follow the last frame.
			s.unreadable = true
		default:
			s.scanPrefix(p[0])
			p = p[1:]
		}
	}
}

func (s *frameScanner) scanPrefix(c byte) {
	if len(s.prefix) == framePrefixSize {
		s.prefix = s.prefix[:0]
	}
	if s.prefix = append(s.prefix, c); len(s.prefix) == framePrefixSize {
		s.missing = int64(binary.BigEndian.Uint32(s.prefix[1:]))
		s.inLastFrame = s.prefix[0]&s.lastFlag != 0
		s.sawMessage = s.sawMessage || !s.inLastFrame
		s.unreadable = s.inLastFrame && s.missing > maxLastFrame
	}
}

// lastFrame returns the last frame's payload, or nil if it has not been seen whole.
func (s *frameScanner) lastFrame() (payload []byte, compressed bool) {
	if !s.inLastFrame || s.missing > 0 || s.unreadable {
		return nil, false
	}
	return s.payload, s.prefix[0]&flagCompressed != 0
}
