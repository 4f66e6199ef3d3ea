package model

import "time"

// PasswordReset is a member with the link at which they set a new password.
type PasswordReset struct {
	Item     Member `json:"item" doc:"The member, who counts as invited until they use the link."`
	ResetURL string `json:"reset_url" doc:"Where they set a new password. It works once, for 7 days, and is not shown again."`
}

// PortalLinkInput asks for a portal link.
type PortalLinkInput struct {
	Permissions []string `json:"permissions,omitzero" maxItems:"100" doc:"The api: permissions that the visitor gets. By default, all those that only read."`
	ExpiresIn   int      `json:"expires_in,omitzero" minimum:"1" maximum:"86400" default:"3600" doc:"Seconds from now until the link, and the sign-in that it starts, stop working."`
}

// PortalLink signs a platform's customer in to one project of the console.
type PortalLink struct {
	URL         string    `json:"url" doc:"Where to send the customer's browser. It works once, and is not shown again."`
	ProjectID   string    `json:"project_id" doc:"The only project that it opens."`
	Permissions []string  `json:"permissions" doc:"What the visitor may do there."`
	ExpiresAt   time.Time `json:"expires_at" doc:"When the link, and the sign-in that it starts, stop working."`
}
