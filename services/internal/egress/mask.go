package egress

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// Mask stands for a hidden value wherever one is shown.
const Mask = "****"

// MaskURL hides a URL's credentials and the values of its query, where many receivers want a token. The user is hidden
// too, since a token often stands there alone. A masked URL comes back as it is.
func MaskURL(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return Mask
	}
	if u.User == nil && u.RawQuery == "" {
		return text
	}
	parameters := strings.Split(u.RawQuery, "&")
	for i, parameter := range parameters {
		parameters[i] = maskParameter(parameter)
	}
	u.RawQuery = strings.Join(parameters, "&")
	if u.User == nil {
		return u.String()
	}
	u.User = nil
	return strings.Replace(u.String(), "//", "//"+Mask+"@", 1)
}

// MaskPath hides all of a URL but its scheme, host and port.
func MaskPath(text string) string {
	u, err := url.Parse(text)
	if err != nil {
		return Mask
	}
	return u.Scheme + "://" + u.Host + "/" + Mask
}

// SplitParameter cuts a query's parameter where its secret starts. What comes before is empty, or ends in "=".
func SplitParameter(parameter string) (before, secret string) {
	name, value, _ := strings.Cut(parameter, "=")
	if strings.Trim(value, "=") == "" {
		// A token may stand alone, and end in the padding of base64.
		return "", parameter
	}
	return name + "=", value
}

func maskParameter(parameter string) string {
	if parameter == "" {
		return ""
	}
	before, _ := SplitParameter(parameter)
	return before + Mask
}

// ErrNothingMasked refuses a mask that stands for nothing which may be sent there.
var ErrNothingMasked = errors.New(
	"has a masked value, which stands only for one stored for the same scheme, host and port; write it out")

// UnmaskURL puts the stored URL's values in the place of the given one's masks. It does so only within one origin:
// otherwise whoever may edit a channel could read them, by sending them to a host of their own.
func UnmaskURL(given, stored string) (string, error) {
	u, err := url.Parse(given)
	if err != nil {
		return "", errors.New("is not a URL")
	}
	before, err := url.Parse(stored)
	if err != nil || before.Scheme != u.Scheme || !strings.EqualFold(before.Host, u.Host) {
		before = &url.URL{}
	}
	query, err := unmaskQuery(u.RawQuery, before.RawQuery)
	if err != nil {
		return "", err
	}
	if u.User.Username() != Mask && query == u.RawQuery {
		return given, nil
	}
	u.RawQuery = query
	if u.User.Username() == Mask {
		_, hasPassword := u.User.Password()
		if hasPassword || before.User == nil {
			return "", ErrNothingMasked
		}
		u.User = before.User
	}
	return u.String(), nil
}

func unmaskQuery(given, stored string) (string, error) {
	// A program that takes a URL apart and puts it together again may escape the mask.
	unescape := strings.NewReplacer("%2A", "*", "%2a", "*").Replace
	parameters := strings.Split(given, "&")
	unused := strings.Split(stored, "&")
	for i, parameter := range parameters {
		masked := unescape(parameter)
		if masked == "" || masked != maskParameter(masked) {
			continue
		}
		at := slices.IndexFunc(unused, func(p string) bool { return unescape(maskParameter(p)) == masked })
		if at < 0 {
			return "", ErrNothingMasked
		}
		parameters[i] = unused[at]
		unused = slices.Delete(unused, at, at+1)
	}
	return strings.Join(parameters, "&"), nil
}
