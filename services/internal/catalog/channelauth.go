package catalog

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// TLS is a channel's own TLS settings, in PEM. Each is optional, though the certificate and its key go together.
type TLS struct {
	ClientCertificate string `json:"client_certificate,omitempty"`
	ClientKey         string `json:"client_key,omitempty"`
	// CA is trusted beside the system's authorities.
	CA string `json:"ca,omitempty"`
}

// OAuth2 is what a channel needs to get tokens with the client credentials grant.
type OAuth2 struct {
	TokenURL     string   `json:"token_url"`
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret"`
	Scopes       []string `json:"scopes,omitempty"`
}

// ErrBadCA is what Config gives for a CA that holds no certificate.
var ErrBadCA = errors.New("holds no certificate in PEM")

// Config turns the settings into a client's. Its errors never quote the key.
func (t *TLS) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, fmt.Errorf("read the system's authorities: %w", err)
		}
		config.RootCAs = roots
		if !roots.AppendCertsFromPEM([]byte(t.CA)) {
			return nil, ErrBadCA
		}
	}
	if t.ClientCertificate != "" || t.ClientKey != "" {
		pair, err := tls.X509KeyPair([]byte(t.ClientCertificate), []byte(t.ClientKey))
		if err != nil {
			return nil, err
		}
		// It is sent whichever authorities the server lists, since a channel has only one.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}
