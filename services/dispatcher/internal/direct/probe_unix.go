//go:build unix

package direct

import (
	"errors"
	"net"
	"syscall"
)

const canProbe = true

// isEmpty reports whether a read would wait. If not, it may have taken a byte.
func isEmpty(c net.Conn) (is bool) {
	system, ok := c.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := system.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		var one [1]byte
		_, err := syscall.Read(int(fd), one[:])
		is = errors.Is(err, syscall.EAGAIN)
	}) == nil && is
}
