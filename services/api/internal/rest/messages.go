package rest

import (
	"fmt"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"
)

const (
	unknownField = "is not a known field"
	// missingMember is followed by the member's name, since huma locates this fault at the object around it.
	missingMember = "lacks the member "
)

// huma's messages are variables, for translation. Ours read on from a field's name, as all the API's others do.
func init() {
	validation.MsgUnexpectedProperty = unknownField
	validation.MsgExpectedRequiredProperty = missingMember + "%s"
	validation.MsgExpectedOneOf = "must be one of: %s"
	validation.MsgExpectedRFC3339DateTime = "must be an RFC 3339 time with a zone, such as 2026-01-31T12:00:00Z"
	validation.MsgExpectedBePattern = "must be %s"
	validation.MsgExpectedMatchPattern = "must match the pattern %s"
	validation.MsgExpectedMinimumNumber = "must be at least %v"
	validation.MsgExpectedMaximumNumber = "must be at most %v"
	validation.MsgExpectedMinLength = "must have at least %d characters"
	validation.MsgExpectedMaxLength = "has more characters than the limit of %d"
	validation.MsgExpectedMinItems = "must have at least %d items"
	validation.MsgExpectedMaxItems = "has more items than the limit of %d"
	validation.MsgExpectedMaxProperties = "has more members than the limit of %d"
	validation.MsgExpectedArrayItemsUnique = "must not hold an item twice"
	validation.MsgExpectedMatchExactlyOneSchema = "has the wrong type"
	validation.MsgExpectedString = "must be a string"
	validation.MsgExpectedInteger = "must be a whole number"
	validation.MsgExpectedNumber = "must be a number"
	validation.MsgExpectedBoolean = "must be true or false"
	validation.MsgExpectedArray = "must be an array"
	validation.MsgExpectedObject = "must be an object"

	huma.ErrorFormatter = func(format string, args ...any) string {
		switch {
		case (format == validation.MsgExpectedMinLength || format == validation.MsgExpectedMinItems) && args[0] == 1:
			return "must not be empty"
		case format == validation.MsgExpectedMinimumNumber || format == validation.MsgExpectedMaximumNumber:
			// %v would write a million as 1e+06.
			args[0] = strconv.FormatFloat(args[0].(float64), 'f', -1, 64)
		}
		return fmt.Sprintf(format, args...)
	}
}
