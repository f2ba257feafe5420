package cluster

import (
	"bufio"
	"net"
	"runtime"
	"sync"
)

// gatheringConn sends together what is written at about the same time, as the answers of one commit are.
// Each send costs a system call and a wake-up of the other node. A failure to send closes it.
type gatheringConn struct {
	net.Conn
	mu  sync.Mutex // guards out
	out *bufio.Writer
}

func gathering(conn net.Conn) *gatheringConn {
	return &gatheringConn{Conn: conn, out: bufio.NewWriterSize(conn, 16<<10)}
}

func (c *gatheringConn) Write(message []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out.Buffered() == 0 {
		go c.flush()
	}
	return c.out.Write(message)
}

func (c *gatheringConn) flush() {
	runtime.Gosched() // the other writers come first
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.out.Flush() != nil {
		_ = c.Close() // so that its reader fails too
	}
}
