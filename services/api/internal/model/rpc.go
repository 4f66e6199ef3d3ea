package model

import (
	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
)

// RPCCall describes a JSON-RPC request.
type RPCCall struct {
	_       struct{}       `additionalProperties:"true"`
	JSONRPC string         `json:"jsonrpc,omitzero" doc:"The protocol's version, such as 2.0."`
	ID      jsontext.Value `json:"id,omitzero" doc:"What the reply will quote."`
	Method  string         `json:"method" doc:"One of the methods that the operator allows."`
	Params  jsontext.Value `json:"params,omitzero" doc:"The method's parameters."`
}

// RPCReply is the JSON that a node answered with.
type RPCReply []byte

// Verbatim returns the JSON.
func (r RPCReply) Verbatim() ([]byte, error) { return r, nil }

// Schema allows any JSON.
func (RPCReply) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "The node's reply: an object, or an array for a batch."}
}
