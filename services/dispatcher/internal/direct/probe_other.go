//go:build !unix

package direct

import "net"

// Here a socket can't be read without waiting, so every request goes to the transport.
const canProbe = false

func isEmpty(net.Conn) bool { return false }
