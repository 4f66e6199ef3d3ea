package channels

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/egress"
)

var errRequired = errors.New("is required")

// resolveURL checks a URL, and puts the stored credentials and query values in the place of masked ones.
func resolveURL(check func(string) (*url.URL, error), given, stored string) (string, error) {
	given = strings.TrimSpace(given)
	if given == "" {
		return "", errRequired
	}
	if stored != "" && given == egress.MaskURL(stored) {
		// It isn't checked again, so a stricter guard doesn't stop a tenant from changing something else.
		return stored, nil
	}
	_, err := check(given)
	if err != nil {
		return "", err
	}
	resolved, err := egress.UnmaskURL(given, stored)
	if err != nil {
		return "", err
	}
	_, err = check(resolved)
	return resolved, err
}

// resolveHeaders checks headers, and puts the stored values in the place of masked ones.
func resolveHeaders(given, stored map[string]string, faults *problem.Fields) map[string]string {
	if len(given) > egress.MaxHeaders {
		faults.Add("config.headers", "has more than the limit of %d headers", egress.MaxHeaders)
		return nil
	}
	originals := make(map[string]string, len(stored))
	for name, value := range stored {
		originals[strings.ToLower(name)] = value
	}
	headers := maps.Clone(given)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		err := egress.CheckHeader(name, given)
		if err == nil && given[name] == egress.Mask {
			var found bool
			headers[name], found = originals[strings.ToLower(name)]
			if !found {
				err = errors.New(nothingStored)
			}
		}
		faults.Check(fmt.Sprintf("config.headers.%.128s", name), err)
	}
	return headers
}
