//go:build !unix

package redistest

// Freeze skips the test: this system cannot stop a process.
func (s *Server) Freeze() { s.t.Skipf("no SIGSTOP") }

// Thaw is never reached on this system.
func (s *Server) Thaw() {}
