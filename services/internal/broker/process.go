package broker

import "fmt"

// Process is a service or an operator's command. Of one of format 1, only the format is known.
type Process struct {
	ID     string `json:"id"`
	Format int    `json:"format"`
	// Role is the service's command, or empty for an operator's.
	Role string `json:"role,omitempty"`
	Host string `json:"host,omitempty"`
	// Keys are the fingerprints of its encryption keys. The first seals.
	Keys []string `json:"keys,omitempty"`
}

func (p Process) String() string {
	switch {
	case p.Host == "":
		return fmt.Sprintf("a process of format %d", p.Format)
	case p.Role == "":
		return "a command on " + p.Host
	}
	return p.Role + " on " + p.Host
}
