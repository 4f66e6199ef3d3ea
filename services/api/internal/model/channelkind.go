package model

import (
	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ChannelSASL is a channel's user in Kafka.
type ChannelSASL struct {
	Mechanism string `json:"mechanism,omitzero" maxLength:"32" default:"plain" doc:"plain, scram-sha-256 or scram-sha-512."`
	Username  string `json:"username" minLength:"1" maxLength:"1024" doc:"The user."`
	Password  string `json:"password" minLength:"1" maxLength:"4096" doc:"The password. It is masked, and encrypted at rest."`
}

// ChatID names a Telegram chat. Telegram writes it as a number, so that is read too.
type ChatID string

// Schema allows both forms.
func (ChatID) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeInteger}}}
}

// UnmarshalJSON keeps a number's digits.
func (id *ChatID) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '0' {
		*id = ChatID(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}
