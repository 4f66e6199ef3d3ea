package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chainbell/chainbell/pkg/client"
)

// authFlags are a channel's TLS and OAuth settings. Secrets come from files, since other users can see a command line.
type authFlags struct {
	certificateFile, keyFile, caFile, secretFile string
	oauth2                                       client.ChannelOAuth2
	noTLS, noOAuth2                              bool
}

func (f *authFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.certificateFile, "tls-certificate", "", "a PEM `file` with the client certificate for mutual TLS")
	flags.StringVar(&f.keyFile, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&f.caFile, "tls-ca", "", "a PEM `file` with an authority that this channel alone trusts")
	flags.StringVar(&f.oauth2.TokenURL, "oauth2-token-url", "", "the `URL` that gives bearer tokens for client credentials")
	flags.StringVar(&f.oauth2.ClientID, "oauth2-client-id", "", "the OAuth client's `id`")
	flags.StringVar(&f.secretFile, "oauth2-client-secret-file", "", "a `file` with the OAuth client's secret")
	flags.StringSliceVar(&f.oauth2.Scopes, "oauth2-scopes", nil, "the `scopes` to ask for")
}

func (f *authFlags) read(into *client.ChannelConfigInput) error {
	var errs [4]error
	into.OAuth2 = f.oauth2
	into.TLS.ClientCertificate, errs[0] = readSetting("tls-certificate", f.certificateFile)
	into.TLS.ClientKey, errs[1] = readSetting("tls-key", f.keyFile)
	into.TLS.CA, errs[2] = readSetting("tls-ca", f.caFile)
	into.OAuth2.ClientSecret, errs[3] = readSetting("oauth2-client-secret-file", f.secretFile)
	return cmp.Or(errs[:]...)
}

// patch adds what was given to a patch, and returns what to remove.
func (f *authFlags) patch(c *call, given client.ChannelConfigInput, into *client.ChannelConfigPatch) (unset []client.CallOption) {
	into.TLS = client.ChannelTLSPatch{
		ClientCertificate: ifGiven(c, "tls-certificate", given.TLS.ClientCertificate), ClientKey: ifGiven(c, "tls-key", given.TLS.ClientKey),
		CA: ifGiven(c, "tls-ca", given.TLS.CA),
	}
	into.OAuth2 = client.ChannelOAuth2Patch{
		TokenURL:     given.OAuth2.TokenURL,
		ClientID:     given.OAuth2.ClientID,
		ClientSecret: given.OAuth2.ClientSecret,
		Scopes:       ifGiven(c, "oauth2-scopes", given.OAuth2.Scopes),
	}
	if f.noTLS {
		unset = append(unset, client.Unset("config", "tls"))
	}
	if f.noOAuth2 {
		unset = append(unset, client.Unset("config", "oauth2"))
	}
	return unset
}

// readSetting reads the file that a flag names, if it names one.
func readSetting(flag, path string) (string, error) {
	if path == "" {
		return "", nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	return strings.TrimSpace(string(data)), nil
}

func tlsText(t client.ChannelTLS) string {
	var parts []string
	if t.ClientCertificate != "" {
		parts = append(parts, "client certificate")
	}
	if t.CA != "" {
		parts = append(parts, "private authority")
	}
	return strings.Join(parts, ", ")
}
