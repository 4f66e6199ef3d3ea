package installation

import (
	"github.com/chainbell/chainbell/services/chainbell/internal/config"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// ReplicasOf counts the processes that run a service.
func ReplicasOf(service config.Role, processes []broker.Process) (count int) {
	for _, p := range processes {
		if config.Role(p.Role).Runs(service) {
			count++
		}
	}
	return count
}
