package send

import (
	"crypto/tls"
	"fmt"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
	"github.com/chainbell/chainbell/services/dispatcher/internal/destination/webhook"
)

// newDestination sets up the way to an endpoint, or says why there is none. It connects to nothing.
func (s *Sender) newDestination(t *target) (_ destination.Destination, err error) {
	var tlsConfig *tls.Config
	if t.TLS != nil {
		if tlsConfig, err = t.TLS.Config(); err != nil {
			return nil, fmt.Errorf("the TLS settings are not usable: %w", err)
		}
	}
	cfg := webhook.Config{Guard: s.cfg.Route.Guard, Client: s.shared.WithTLS(tlsConfig), UserAgent: s.cfg.UserAgent, Secrets: &t.secrets}
	return webhook.New(cfg, t.Destination)
}
