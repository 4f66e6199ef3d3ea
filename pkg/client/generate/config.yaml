package: client
output: api.gen.go
generate:
  models: true
  client: true
output-options:
  # pkg/ingest publishes, and any JSON-RPC client can use the gateway.
  exclude-operation-ids: [ingestTransactions, ingestHeads, ingestDrops, claimRescan, ingestRescanned, endRescanTurn, claimBalances, ingestBalances, ingestEvents, getBlockchain, putBlockchain, callRPC]
  name-normalizer: ToCamelCaseWithInitialisms
  additional-initialisms: [OAuth2, SASL, CA, GID, GIDs, CIDRs, IPs]
  prefer-skip-optional-pointer: true
  prefer-skip-optional-pointer-with-omitzero: true
  type-mapping:
    integer:
      formats:
        int64: {type: int}
  overlay:
    path: generate/overlay.yaml
  # The generator's own client exports about ten names for each route. These templates export one, or two.
  user-templates:
    client.tmpl: generate/client.tmpl
    client-with-responses.tmpl: generate/nothing.tmpl
    param-types.tmpl: generate/nothing.tmpl
    request-bodies.tmpl: generate/nothing.tmpl
    imports.tmpl: generate/imports.tmpl
