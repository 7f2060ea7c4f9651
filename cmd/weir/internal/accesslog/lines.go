package accesslog

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxLine = 64 << 10

// lines splits a log into lines, in memory that does not depend on their length.
type lines struct {
	text   *bufio.Reader
	number int64
	ended  bool
}

func newLines(log io.Reader) (*lines, error) {
	raw := bufio.NewReaderSize(log, maxLine)
	log = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		if log, err = gzip.NewReader(raw); err != nil {
			return nil, err
		}
	}
	text := transform.NewReader(log, unicode.BOMOverride(transform.Nop))
	return &lines{text: bufio.NewReaderSize(text, maxLine+len("\r\n"))}, nil
}

// next returns the next line without the space around it, or io.EOF. After errTooLong
// or errCutOff it can be called again.
func (l *lines) next() (string, error) {
	if l.ended {
		return "", io.EOF
	}
	l.number++
	line, err := l.text.ReadSlice('\n')
	tooLong := len(bytes.TrimRight(line, "\r\n")) > maxLine
	for errors.Is(err, bufio.ErrBufferFull) {
		tooLong = true
		_, err = l.text.ReadSlice('\n')
	}
	switch l.ended = err != nil; {
	case errors.Is(err, io.ErrUnexpectedEOF): // The gzip stream is still being written, or was copied in part.
		return "", errCutOff
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case tooLong:
		return "", errTooLong
	}
	return string(bytes.TrimSpace(line)), nil
}
