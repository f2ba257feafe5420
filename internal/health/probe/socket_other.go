//go:build !linux

package probe

import (
	"io"
	"net/netip"
)

// connectBriefly has a cheaper way only on Linux.
func connectBriefly(to netip.AddrPort, opening, use limit) (io.ReadWriteCloser, error) {
	return connect(to, opening, use)
}
