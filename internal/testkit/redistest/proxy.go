package redistest

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy is a TCP proxy on loopback that can delay or lose replies.
type Proxy struct {
	Addr string

	delay   time.Duration
	dropFor atomic.Pointer[[]byte]
}

// StartProxy forwards to target until the test ends, holding each reply for delay.
func StartProxy(t TB, target string, delay time.Duration) *Proxy {
	t.Helper()
	listener := listen(t)
	p := &Proxy{Addr: listener.Addr().String(), delay: delay}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, target)
		}
	}()
	return p
}

// recalled is the digest with which weir sends a flight that it has taken back. Nobody would miss its reply.
var recalled = bytes.Repeat([]byte("0"), 40)

// DropReplyTo closes the connection in place of the reply to the next request
// that contains text.
func (p *Proxy) DropReplyTo(text string) { p.dropFor.Store(new([]byte(text))) }

func (p *Proxy) serve(client net.Conn, target string) {
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	var doomed atomic.Bool
	var directions sync.WaitGroup
	directions.Go(func() {
		forward(server, client, func(request []byte) bool {
			if bytes.Contains(request, recalled) {
				return true
			}
			if text := p.dropFor.Load(); text != nil && bytes.Contains(request, *text) && p.dropFor.CompareAndSwap(text, nil) {
				doomed.Store(true)
			}
			return true
		})
	})
	forward(client, server, func([]byte) bool {
		time.Sleep(p.delay)
		if !doomed.Load() {
			return true
		}
		// A long pipeline comes in parts, and Redis must have run them all.
		_ = server.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
		_, _ = io.Copy(io.Discard, server)
		return false
	})
	directions.Wait()
}

// forward copies while pass agrees, and then closes both connections.
func forward(to, from net.Conn, pass func([]byte) bool) {
	defer func() { _, _ = to.Close(), from.Close() }()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
