package canonical

import (
	"cmp"
	"strings"
)

// WholeUnits moves the decimal point in the text, so nothing is rounded. A whole amount ends in ".0".
func WholeUnits(base string, decimals int) string {
	digits := strings.TrimPrefix(base, "-")
	sign := base[:len(base)-len(digits)]
	digits = strings.Repeat("0", max(decimals+1-len(digits), 0)) + digits
	whole := digits[:len(digits)-decimals]
	fraction := strings.TrimRight(digits[len(digits)-decimals:], "0")
	return sign + whole + "." + cmp.Or(fraction, "0")
}
