overlay: 1.0.0
info: {title: Go types for the client, version: "1"}
actions:
  - description: Plain strings, so that a new value breaks no caller.
    target: $..enum
    remove: true
  - description: The client returns a hand-written Problem.
    target: $.paths.*.*.responses.default
    remove: true
  - target: $.components.schemas[?@.additionalProperties == true].additionalProperties
    remove: true
  - description: Any JSON keeps its bytes.
    target: $.components.schemas.*.properties[?!@.type && !@['$ref']]
    update: {x-go-type: json.RawMessage}
  - target: $.components.schemas.*.properties[?@.items && !@.items.type && !@.items['$ref']].items
    update: {x-go-type: json.RawMessage}
  - description: A chat's id may be sent as a number too, which Go has no need of.
    target: $.components.schemas.*.properties.chat_id.oneOf
    remove: true
  - target: $.components.schemas.*.properties.chat_id
    update: {x-go-type: string}
  - description: Where null is allowed, false, zero and empty are values too.
    target: $.components.schemas.*.properties[?@.type[1] == 'null']
    update: {x-go-type-skip-optional-pointer: false}
  - description: In a request, nil is left out. To send null, use Unset.
    target: $.components.schemas['AddressInput','AddressPatch','ChannelConfigInput','ChannelConfigPatch','ChannelPatch','ChannelOAuth2Patch','ChannelSASLPatch','ChannelTLSPatch','Confirmation','FilterPatch','SubscriptionInput','SubscriptionPatch','Trigger','TriggerPatch'].properties[?@.type[1] == 'null']
    update: {x-omitempty: true}
  - description: A channel that has a URL can't do without it, so empty leaves it alone.
    target: $.components.schemas.ChannelConfigPatch.properties.url
    update: {x-go-type-skip-optional-pointer: true}
  - description: An empty list is sent, and means no types.
    target: $.components.schemas.OutboundInput.properties.subscribedEventTypes
    update: {x-omitempty: false}
  - target: $.components.schemas.PreviousSecret
    update: {x-go-type-skip-optional-pointer: false}
  - target: $.components.schemas.WebhookSecrets.properties.previous
    update: {x-go-type-skip-optional-pointer: false}
  - description: Nothing is read from a transaction's details as false or zero that was only absent.
    target: $.components.schemas.TransactionDetails.properties['block','fee','is_success']
    update: {x-go-type-skip-optional-pointer: false}
  - description: Height 0 is a height.
    target: $.components.schemas.RescanInput.properties['from_height','to_height']
    update: {x-go-type-skip-optional-pointer: false, x-omitempty: true}
  - description: Nonce 0 is a nonce.
    target: $.components.schemas.PayoutInput.properties['nonce','stuck_after']
    update: {x-go-type-skip-optional-pointer: false, x-omitempty: true}
  - description: A chain with no block read has no coverage, which is not one from 0 to 0.
    target: $.components.schemas.Coverage
    update: {x-go-type-skip-optional-pointer: false}
  - target: $.components.schemas.XpubInput.properties.gap_limit
    update: {x-omitempty: true}
  - description: A balance that was not compared has no difference, which is not one of 0.
    target: $.components.schemas['Difference','AcceptedBalance']
    update: {x-go-type-skip-optional-pointer: false}
  - target: $.components.schemas.AcceptBalancesInput.properties['address','asset_gid']
    update: {x-go-type-skip-optional-pointer: false, x-omitempty: true}
