package recorder

import (
	"errors"
	"net"
	"sync"
)

// OnClose returns conn, with a function that is called once when it is closed.
func OnClose(conn net.Conn, closed func()) net.Conn { return &watchedConn{conn, sync.OnceFunc(closed)} }

type watchedConn struct {
	net.Conn
	closed func()
}

func (c *watchedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// CloseWrite lets a proxy pass on a half-close.
func (c *watchedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// NetConn returns the real connection, as that of a tls.Conn does.
func (c *watchedConn) NetConn() net.Conn { return c.Conn }
