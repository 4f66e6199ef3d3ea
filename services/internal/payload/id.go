package payload

import "github.com/google/uuid"

// namespace is part of the stored format: another would notify of everything again.
var namespace = uuid.NewSHA1(uuid.NameSpaceURL, []byte("chainbell:notification"))

// ID makes a notification's id from what makes it distinct. No part but the last may hold a line break.
func ID(parts ...string) uuid.UUID {
	name := make([]byte, 0, 192)
	for _, part := range parts {
		name = append(name, part...)
		name = append(name, '\n')
	}
	return uuid.NewSHA1(namespace, name)
}
