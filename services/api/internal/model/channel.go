package model

import "time"

// ChannelInput is what a tenant sets of a channel.
type ChannelInput struct {
	Name          string             `json:"name,omitzero" maxLength:"256" doc:"A name for people."`
	Config        ChannelConfigInput `json:"config" doc:"Where and how to deliver."`
	WebhookSecret string             `json:"webhook_secret,omitzero" minLength:"16" maxLength:"256" doc:"At creation only: a secret that the receiver has already, in place of a new one."`
}

// ChannelConfigInput is a ChannelConfig with parts left to their defaults.
type ChannelConfigInput struct {
	Kind            string            `json:"kind,omitzero" enum:"webhook,nats,rabbitmq,kafka,slack,telegram" default:"webhook" doc:"The kind of channel. It can't be changed."`
	URL             string            `json:"url,omitzero" doc:"The endpoint or server; kafka and telegram have none. A webhook sends credentials in it as Basic auth."`
	PayloadVersion  string            `json:"payload_version,omitzero" enum:"v1,v2" default:"v2" doc:"The form of the body."`
	MaxAttempts     int               `json:"max_attempts,omitzero" minimum:"1" maximum:"10" default:"10" doc:"Attempts for each notification, the first included."`
	Headers         map[string]string `json:"headers,omitzero" doc:"Up to 20 headers to send. Their values are encrypted at rest."`
	MaxInFlight     int               `json:"max_in_flight,omitzero" minimum:"1" maximum:"1024" default:"64" doc:"Requests at once, from each dispatcher."`
	RateLimit       *int              `json:"rate_limit,omitzero" minimum:"1" maximum:"100000" doc:"Requests a second from all dispatchers, or null for no limit."`
	ExtraSignatures []string          `json:"extra_signatures,omitzero" enum:"ed25519,standard" maxItems:"8" doc:"Signatures to send beside the usual one."`
	TLS             ChannelTLS        `json:"tls,omitzero" doc:"Mutual TLS, and a private authority."`
	OAuth2          ChannelOAuth2     `json:"oauth2,omitzero" doc:"Sends a bearer token, which it gets with the client credentials grant."`

	Subject     string      `json:"subject,omitzero" maxLength:"256" doc:"nats: a subject that a JetStream stream takes."`
	Credentials string      `json:"credentials,omitzero" maxLength:"16384" doc:"nats: the text of a .creds file, an NKey seed, user:password or a token. It is masked."`
	Exchange    string      `json:"exchange,omitzero" doc:"rabbitmq: the exchange. Without one, routing_key names a queue."`
	RoutingKey  string      `json:"routing_key,omitzero" doc:"rabbitmq: the routing key."`
	Brokers     []string    `json:"brokers,omitempty" maxItems:"16" doc:"kafka: each host:port. With tls:// before it, it is reached over TLS."`
	Topic       string      `json:"topic,omitzero" maxLength:"249" doc:"kafka: a topic that exists."`
	SASL        ChannelSASL `json:"sasl,omitzero" doc:"kafka: the user."`
	BotToken    string      `json:"bot_token,omitzero" maxLength:"256" doc:"telegram: the bot's token. It is masked."`
	ChatID      ChatID      `json:"chat_id,omitzero" doc:"telegram: the chat's id, or its @name. An answer gives it as a string."`
	ThreadID    int         `json:"thread_id,omitzero" minimum:"1" doc:"telegram: a topic of the group."`
}

// Channel is somewhere to send notifications.
type Channel struct {
	ID             string        `json:"id" doc:"The channel's id."`
	Name           string        `json:"name" doc:"A name for people."`
	Status         string        `json:"status" enum:"active,disabled" doc:"A disabled channel holds its notifications."`
	DisabledReason *string       `json:"disabled_reason" doc:"manual, attempts_exhausted or gone; null while active."`
	DisabledAt     *time.Time    `json:"disabled_at" doc:"When it was disabled."`
	Destination    string        `json:"destination" doc:"Where it delivers, in one line and without secrets."`
	Config         ChannelConfig `json:"config" doc:"Where and how it delivers."`
	CreatedAt      time.Time     `json:"created_at" doc:"When it was created."`
	UpdatedAt      time.Time     `json:"updated_at" doc:"When it last changed."`
}

// ChannelConfig is a channel's settings, with its secrets masked.
type ChannelConfig struct {
	Kind            string            `json:"kind" enum:"webhook,nats,rabbitmq,kafka,slack,telegram" doc:"The kind of channel."`
	URL             string            `json:"url" doc:"The endpoint, with any credentials masked. Empty for kafka and telegram."`
	PayloadVersion  string            `json:"payload_version" enum:"v1,v2" doc:"The form of the body."`
	MaxAttempts     int               `json:"max_attempts" doc:"Attempts for each notification, the first included."`
	Headers         map[string]string `json:"headers" doc:"The channel's own headers, with their values masked."`
	MaxInFlight     int               `json:"max_in_flight" doc:"Requests at once, from each dispatcher."`
	RateLimit       *int              `json:"rate_limit" doc:"Requests a second from all dispatchers, or null for no limit."`
	ExtraSignatures []string          `json:"extra_signatures" enum:"ed25519,standard" doc:"Signatures sent beside the usual one."`
	TLS             ChannelTLS        `json:"tls,omitzero" doc:"Mutual TLS, and a private authority."`
	OAuth2          ChannelOAuth2     `json:"oauth2,omitzero" doc:"Sends a bearer token, which it gets with the client credentials grant."`

	Subject     string      `json:"subject,omitzero" maxLength:"256" doc:"nats: a subject that a JetStream stream takes."`
	Credentials string      `json:"credentials,omitzero" maxLength:"16384" doc:"nats: the text of a .creds file, an NKey seed, user:password or a token. It is masked."`
	Exchange    string      `json:"exchange,omitzero" doc:"rabbitmq: the exchange. Without one, routing_key names a queue."`
	RoutingKey  string      `json:"routing_key,omitzero" doc:"rabbitmq: the routing key."`
	Brokers     []string    `json:"brokers,omitempty" maxItems:"16" doc:"kafka: each host:port. With tls:// before it, it is reached over TLS."`
	Topic       string      `json:"topic,omitzero" maxLength:"249" doc:"kafka: a topic that exists."`
	SASL        ChannelSASL `json:"sasl,omitzero" doc:"kafka: the user."`
	BotToken    string      `json:"bot_token,omitzero" maxLength:"256" doc:"telegram: the bot's token. It is masked."`
	ChatID      ChatID      `json:"chat_id,omitzero" doc:"telegram: the chat's id, or its @name. An answer gives it as a string."`
	ThreadID    int         `json:"thread_id,omitzero" minimum:"1" doc:"telegram: a topic of the group."`
}

// ChannelTLS is a channel's own TLS settings.
type ChannelTLS struct {
	ClientCertificate string `json:"client_certificate,omitzero" maxLength:"32768" doc:"The client's certificate in PEM, with any intermediates after it."`
	ClientKey         string `json:"client_key,omitzero" maxLength:"16384" doc:"Its private key in PEM, with no passphrase. It is masked, and encrypted at rest."`
	CA                string `json:"ca,omitzero" maxLength:"65536" doc:"Authorities in PEM that this channel alone trusts, beside the system's."`
}

// ChannelOAuth2 is a channel's OAuth client.
type ChannelOAuth2 struct {
	TokenURL     string   `json:"token_url" minLength:"1" doc:"Where to get tokens. The rules for a channel's URL apply."`
	ClientID     string   `json:"client_id" minLength:"1" maxLength:"1024" doc:"The client's id."`
	ClientSecret string   `json:"client_secret" minLength:"1" maxLength:"4096" doc:"The client's secret. It is masked, and encrypted at rest."`
	Scopes       []string `json:"scopes,omitzero" maxItems:"100" doc:"The scopes to ask for."`
}

// NewSecret is a signing secret, at the one time that it is shown.
type NewSecret struct {
	WebhookSecret  string `json:"webhook_secret" doc:"The signing secret. It is not shown again."`
	StandardSecret string `json:"standard_webhook_secret,omitzero" doc:"The same secret in its whsec_ form, if the standard signature is on."`
}

// CreatedChannel is a new channel with its secret.
type CreatedChannel struct {
	Item Channel `json:"item" doc:"The channel."`
	NewSecret
}

// RotatedSecret is the result of a rotation.
type RotatedSecret struct {
	Item WebhookSecrets `json:"item" doc:"The secrets that now sign."`
	NewSecret
}

// WebhookSecrets describes what signs a channel's deliveries.
type WebhookSecrets struct {
	Current          CurrentSecret   `json:"current" doc:"The newest secret."`
	Previous         *PreviousSecret `json:"previous" doc:"The secret before it while that still signs, or null."`
	Ed25519PublicKey string          `json:"ed25519_public_key,omitzero" doc:"In hex, if the ed25519 signature is on. Rotation doesn't change it."`
}

// CurrentSecret tells a secret from another without showing it.
type CurrentSecret struct {
	Mask      string    `json:"mask" doc:"The secret's prefix and last four characters."`
	CreatedAt time.Time `json:"created_at" doc:"When it was made."`
}

// PreviousSecret is a secret that was replaced.
type PreviousSecret struct {
	_ struct{} `nullable:"true"`
	CurrentSecret
	ExpiresAt time.Time `json:"expires_at" doc:"When it stops signing."`
}

// TestInput chooses the sample of a test delivery.
type TestInput struct {
	Family string `json:"family,omitzero" enum:"evm,bitcoin,solana,tron" default:"evm" doc:"The family of the sample transaction."`
}

// QueuedNotification names a notification that is about to be sent.
type QueuedNotification struct {
	NotificationID string `json:"notification_id" doc:"The notification's id."`
}
