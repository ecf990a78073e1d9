package socket

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"
)

// Dial connects to address, resolving its name anew.
func Dial(ctx context.Context, address Address) (*Conn, error) {
	var dialer net.Dialer
	for {
		conn, err := dialer.DialContext(ctx, address.Network, address.Target)
		if err == nil {
			return NewConn(conn), nil
		}
		// A unix listener with a full backlog makes a blocking client wait, but refuses ours.
		if !address.IsUnix() || !errors.Is(err, syscall.EAGAIN) || ctx.Err() != nil {
			return nil, err
		}
		time.Sleep(5 * time.Millisecond)
	}
}
