package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/pflag"

	"github.com/chainbell/chainbell/pkg/client"
	"github.com/chainbell/chainbell/pkg/ingest"
	"github.com/chainbell/chainbell/services/chainbell/internal/datadir"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

const defaultAPIURL = "http://127.0.0.1:8080"

var errNoServe = errors.New("no `chainbell serve` is running")

// connection is where the API is and the keys to it: from flags, or else from the data directory of a local `serve`.
type connection struct {
	apiURL, dataDir string
	keys            catalog.Credentials
	// used is the type of the key last asked for.
	used catalog.KeyType
}

func keyIn(c *catalog.Credentials, t catalog.KeyType) *string {
	switch t {
	case catalog.KeyManagement:
		return &c.ManagementKey
	case catalog.KeyIngest:
		return &c.IngestKey
	}
	return &c.APIKey
}

func keyFlag(t catalog.KeyType) string {
	return fmt.Sprintf("--%s-key (or CHAINBELL_%s_KEY)", t, strings.ToUpper(string(t)))
}

func (c *connection) flags(f *pflag.FlagSet, keys []catalog.KeyType) {
	f.StringVar(&c.apiURL, "api-url", "", "`URL` of the API; by default the local serve's, or else "+defaultAPIURL)
	f.StringVar(&c.dataDir, "data-dir", datadir.Default, "`directory` of a local serve, whose address and keys are the defaults")
	for _, t := range keys {
		f.StringVar(keyIn(&c.keys, t), string(t)+"-key", "", "a `key` that starts with "+t.Prefix())
	}
}

func (c *connection) url() string {
	// Without a local serve, the default applies.
	running, _ := datadir.Dir(c.dataDir).Running()
	return strings.TrimSuffix(strings.TrimRight(cmp.Or(c.apiURL, running.APIURL, defaultAPIURL), "/"), "/v1")
}

// local returns the data directory's credentials, but only if the API in use is that directory's own.
func (c *connection) local() (catalog.Credentials, error) {
	dir := datadir.Dir(c.dataDir)
	running, err := dir.Running()
	switch {
	case c.apiURL != "" && c.url() != running.APIURL:
		return catalog.Credentials{}, errors.New("a local serve's keys are not sent to another --api-url")
	case err != nil:
		return catalog.Credentials{}, fmt.Errorf("%w on %s; start one, or give its --data-dir", errNoServe, dir)
	}
	return dir.Credentials()
}

func (c *connection) key(t catalog.KeyType) (string, error) {
	c.used = t
	key := strings.TrimSpace(*keyIn(&c.keys, t))
	if key != "" {
		if !strings.HasPrefix(key, t.Prefix()) {
			return "", fmt.Errorf("%s must be a key that starts with %s", keyFlag(t), t.Prefix())
		}
		return key, nil
	}
	local, err := c.local()
	if err != nil {
		return "", fmt.Errorf("%s is needed: %w", keyFlag(t), err)
	}
	return *keyIn(&local, t), nil
}

func (c *connection) client(t catalog.KeyType) (*client.Client, error) {
	key, err := c.key(t)
	if err != nil {
		return nil, err
	}
	api, err := client.New(c.url(), key)
	if err != nil {
		return nil, fmt.Errorf("--api-url: %w", err)
	}
	return api, nil
}

// status is the HTTP status of a refusal, or 0.
func status(err error) int {
	if p, ok := errors.AsType[*client.Problem](err); ok {
		return p.Status
	}
	if p, ok := errors.AsType[*ingest.Error](err); ok {
		return p.Status
	}
	return 0
}

// explain adds what to do, and makes the API's words safe to print.
func (c *connection) explain(err error, interrupted bool) error {
	if err == nil {
		return nil
	}
	lines := strings.Split(err.Error(), "\n")
	problem, _ := errors.AsType[*client.Problem](err)
	failure, _ := errors.AsType[*url.Error](err)
	switch {
	case status(err) == http.StatusUnauthorized:
		lines = append(lines, "Check "+keyFlag(c.used)+", and that --api-url is the installation that issued it.")
	case status(err) == http.StatusForbidden:
		lines = append(lines, "Give "+keyFlag(c.used)+" a key that may do this.")
	case problem != nil && problem.Type == "":
		lines = append(lines, "That answer is not Chainbell's; check --api-url.")
	case failure != nil && !interrupted:
		where := "--api-url"
		u, err := url.Parse(c.url())
		if err == nil {
			where = u.Host
		}
		lines = append(lines, "No answer from "+where+". Start `chainbell serve`, or check --api-url.")
	}
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return errors.New(strings.Join(lines, "\n"))
}

func notFound(err error) bool { return status(err) == http.StatusNotFound }
