package recorder

import (
	"errors"
	"io"
	"sync/atomic"
)

// Body is a request's body that notes whether the client failed to send it whole.
type Body struct {
	io.ReadCloser
	closed, broke atomic.Bool
}

// Read implements [io.Reader].
func (b *Body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && !b.closed.Load() {
		b.broke.Store(true)
	}
	return n, err
}

// Close implements [io.Closer].
func (b *Body) Close() error {
	b.closed.Store(true)
	return b.ReadCloser.Close()
}

// Broke reports whether a read failed before Close.
func (b *Body) Broke() bool { return b.broke.Load() }
