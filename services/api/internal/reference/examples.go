package reference

// example is one use of an operation. Capital words after $ are the shell's variables.
type example struct {
	operation string
	// arguments fill the path, in order.
	arguments   []string
	query, body string
	// keep names the field of the answer that later examples need, and variable what they call it.
	keep, variable string
	note           string
	// needs names the examples that must have run first, beyond those whose variables or made-up objects it uses.
	needs []string
	// warning says what the example replaces, ends or sends that the reader may have made themselves.
	warning string
}

const (
	// The chain is a made-up one, so that no example disturbs a real one.
	exampleChain     = "eip155:31337"
	exampleAddress   = "0x000000000000000000000000000000000000be11"
	exampleEventType = "trial.paid"
	exampleTxid      = "0x00000000000000000000000000000000000000000000000000000000000000aa"
	exampleBlock     = "0x0000000000000000000000000000000000000000000000000000000000000b64"
	exampleParent    = "0x0000000000000000000000000000000000000000000000000000000000000b63"
	// The first Ethereum account of BIP 39's public test phrase.
	exampleXpub = "xpub6DCoCpSuQZB2jawqnGMEPS63ePKWkwWPH4TU45Q7LPXWuNd8TMtVxRrgjtEshuqpK3mdhaWHPFsBngh5GFZaM6si3yZdUsT8ddYM3PwnATt"

	exampleTransaction = `{"item": {
  "chain_gid": "` + exampleChain + `", "txid": "` + exampleTxid + `", "created_at": "2026-01-15T12:00:00Z",
  "activity": [{
    "chain_gid": "` + exampleChain + `", "txid": "` + exampleTxid + `", "created_at": "2026-01-15T12:00:00Z",
    "address": "` + exampleAddress + `", "asset_gid": "` + exampleChain + `/slip44:60",
    "direction": "in", "delta": {"base": "1500000000000000000"}, "entry_kind": "native_transfer"}],
  "details": {"family": "evm", "events": [], "is_success": true, "fee": {"base": "21000"},
    "block": {"block_hash": "` + exampleBlock + `", "block_height": 100}}}}`
)

// examples work in this order, on a new installation.
func examples() []example {
	var (
		chain, address, channel = []string{exampleChain}, []string{exampleAddress}, []string{"$CHANNEL_ID"}
		subscription, rescan    = []string{"$SUBSCRIPTION_ID"}, []string{"$RESCAN_ID"}
		notification, delivery  = []string{"$NOTIFICATION_ID"}, []string{"$DELIVERY_ID"}
		workspace, project      = []string{"$WORKSPACE_ID"}, []string{"$NEW_PROJECT_ID"}
		ownProject              = []string{"$PROJECT_ID"}
		member, xpub, eventType = []string{"$WORKSPACE_ID", "$MEMBER_ID"}, []string{"$XPUB_ID"}, []string{exampleEventType}
	)
	return []example{
		{
			operation: "putBlockchain",
			warning:   "This replaces any chain with this id, which is also Anvil's and Hardhat's.",
			arguments: chain,
			body:      `{"name": "trial", "short_name": "trial", "family": "evm", "confirmation": {"after_blocks": 0}}`,
		},
		{operation: "getBlockchain", arguments: chain},
		{operation: "listBlockchains"},

		{operation: "createAddress", body: `{"value": "` + exampleAddress + `", "label": "customer 17"}`},
		{
			operation: "importAddresses",
			warning:   "This replaces the address's label, if you track it.",
			body:      `{"items": [{"value": "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4", "label": "customer 18"}]}`,
		},
		{operation: "listAddresses", query: "q=customer"},
		{operation: "getAddress", arguments: address},
		{operation: "updateAddress", warning: "This replaces the address's label.", arguments: address, body: `{"label": "customer 19"}`},
		{
			operation: "createXpub",
			body:      `{"value": "` + exampleXpub + `", "address_type": "evm"}`,
			keep:      "item.id",
			variable:  "XPUB_ID",
			note:      "Anyone can spend from this key's addresses.",
		},
		{operation: "listXpubs"},
		{operation: "getXpub", arguments: xpub},
		{operation: "updateXpub", arguments: xpub, body: `{"gap_limit": 2000}`},
		{operation: "nextAddress", arguments: xpub, body: `{"label": "customer 42"}`},

		{
			operation: "createChannel",
			body:      `{"name": "Deposits", "config": {"url": "$ENDPOINT_URL"}}`,
			keep:      "item.id",
			variable:  "CHANNEL_ID",
		},
		{operation: "listChannels"},
		{operation: "getChannel", arguments: channel},
		{operation: "updateChannel", arguments: channel, body: `{"config": {"max_attempts": 5, "headers": {"X-Environment": "trial"}}}`},
		{operation: "rotateWebhookSecret", warning: "The channel's present secret stops signing in 24 hours.", arguments: channel},
		{operation: "getWebhookSecrets", arguments: channel},
		{
			operation: "deletePreviousWebhookSecret",
			warning:   "A receiver that has only the previous secret will refuse deliveries.",
			arguments: channel,
		},
		{operation: "disableChannel", arguments: channel},
		{operation: "enableChannel", arguments: channel},
		{operation: "testChannel", arguments: channel, body: `{"family": "evm"}`, keep: "notification_id", variable: "NOTIFICATION_ID"},
		{
			operation: "createSubscription", keep: "item.id", variable: "SUBSCRIPTION_ID",
			body: `{"channel_id": "$CHANNEL_ID", "trigger": {"kind": "network"}, "filter": {"direction": "in"}}`,
		},
		{operation: "listSubscriptions"},
		{operation: "getSubscription", arguments: subscription},
		{operation: "updateSubscription", arguments: subscription, body: `{"filter": {"only_successful": true}}`},

		{
			operation: "ingestTransactions",
			warning:   "This sends a made-up deposit to any subscription that matches it.",
			body:      exampleTransaction,
		},
		{
			operation: "ingestHeads",
			body:      `{"chain_gid": "` + exampleChain + `", "block_height": 100,` + "\n" + `  "block_hash": "` + exampleBlock + `",` + "\n" + `  "parent_hash": "` + exampleParent + `"}`,
		},
		{
			operation: "ingestDrops",
			body:      `{"chain_gid": "` + exampleChain + `", "txid": "0x00000000000000000000000000000000000000000000000000000000000000dd"}`,
		},
		{operation: "getTip", needs: []string{"ingestHeads"}, arguments: chain},
		{operation: "getCoverage", needs: []string{"ingestHeads"}, arguments: chain},
		{operation: "getTransaction", needs: []string{"ingestTransactions"}, arguments: []string{exampleChain, exampleTxid}},
		{operation: "listTransactions", query: "state=confirmed&direction=in"},
		{operation: "listTransactionChanges", query: "limit=1000", note: "Next time, pass meta.next_cursor as after."},
		{operation: "exportTransactions", query: "since=2026-01-01T00:00:00Z"},
		{operation: "listNotifications", query: "txid=" + exampleTxid},
		{operation: "getNotification", arguments: notification},
		{operation: "resendNotification", arguments: notification},
		{
			operation: "replayChannel",
			warning:   "This sends all of the channel's dead notifications again.",
			arguments: channel,
			body:      `{"status": "dead", "since": "2026-01-01T00:00:00Z"}`,
		},
		{operation: "listChannelLogs", arguments: channel},
		{operation: "getStats", query: "step=3600"},

		{
			operation: "createInvoice", keep: "item.id", variable: "INVOICE_ID",
			body: `{"address": "` + exampleAddress + `", "asset_gid": "` + exampleChain + `/slip44:60",
  "amount": "1500000000000000000", "expires_at": "2099-01-15T12:00:00Z", "metadata": {"order": "1042"}}`,
		},
		{operation: "listInvoices", query: "status=pending"},
		{operation: "getInvoice", arguments: []string{"$INVOICE_ID"}},
		{operation: "getPublicInvoice", arguments: []string{"$INVOICE_ID"}},
		{operation: "cancelInvoice", arguments: []string{"$INVOICE_ID"}},
		{
			operation: "createPayout", keep: "item.id", variable: "PAYOUT_ID",
			body: `{"chain_gid": "` + exampleChain + `", "reference": "withdrawal 7",
  "txid": "0x00000000000000000000000000000000000000000000000000000000000000cc",
  "from_address": "` + exampleAddress + `", "nonce": 7}`,
		},
		{operation: "listPayouts", query: "status=unseen"},
		{operation: "getPayout", arguments: []string{"$PAYOUT_ID"}},

		{
			operation: "createRescan",
			body:      `{"chain_gid": "` + exampleChain + `", "from_height": 100, "to_height": 200}`,
			keep:      "item.id",
			variable:  "RESCAN_ID",
		},
		{operation: "claimRescan", needs: []string{"createRescan"}, body: `{"chain_gid": "` + exampleChain + `"}`},
		{operation: "ingestRescanned", needs: []string{"claimRescan"}, arguments: rescan, body: exampleTransaction},
		{
			operation: "endRescanTurn",
			needs:     []string{"claimRescan"},
			arguments: rescan,
			body:      `{"from_height": 100, "next_height": 101, "found": 1}`,
		},
		{operation: "listRescans"},
		{operation: "getRescan", arguments: rescan},
		{operation: "cancelRescan", arguments: rescan},

		{operation: "createBalanceCheck", body: `{"chain_gid": "` + exampleChain + `"}`, keep: "item.id", variable: "CHECK_ID"},
		{operation: "claimBalances", needs: []string{"createBalanceCheck"}, body: `{"chain_gid": "` + exampleChain + `"}`},
		{
			operation: "ingestBalances",
			needs:     []string{"ingestHeads"},
			warning:   "This gives the address a made-up balance to be compared with.",
			body: `{"chain_gid": "` + exampleChain + `", "address": "` + exampleAddress + `", "asset_gid": "` + exampleChain + `/slip44:60",` + "\n" +
				`  "block_height": 100, "block_hash": "` + exampleBlock + `", "amount": "1500000000000000000"}`,
		},
		{operation: "listBalanceChecks"},
		{operation: "getBalanceCheck", arguments: []string{"$CHECK_ID"}},
		{operation: "cancelBalanceCheck", arguments: []string{"$CHECK_ID"}},
		{operation: "listBalances", query: "status=agrees"},
		{operation: "listBalanceTotals"},
		{
			operation: "acceptBalances", warning: "This replaces the address's balances with the node's, where they differ.",
			body: `{"chain_gid": "` + exampleChain + `", "address": "` + exampleAddress + `", "note": "Funded before we tracked it"}`,
		},

		{
			operation: "putOutbound",
			warning:   "This replaces the project's outbound endpoint and its signing secret.",
			body:      `{"url": "$ENDPOINT_URL"}`,
		},
		{operation: "getOutbound"},
		{operation: "testOutbound", needs: []string{"putOutbound"}, keep: "id", variable: "DELIVERY_ID"},
		{
			operation: "putEventType",
			warning:   "This replaces any event type of this name, for every project.",
			arguments: eventType,
			body:      `{"description": "A trial was paid for.", "entityType": "trial", "schema": {"type": "object", "required": ["amount"]}}`,
		},
		{operation: "getEventType", arguments: eventType},
		{operation: "listEventTypes"},
		{
			operation: "ingestEvents",
			warning:   "This sends a made-up event to the project's outbound endpoint and subscriptions.",
			body: `{"projectId": "$PROJECT_ID", "eventId": "evt-1", "eventType": "balance.updated", "entityType": "balance",
  "entityId": "vault-1:BTC", "timestamp": "2026-01-15T12:00:00.000Z", "data": {"vaultAccountId": "vault-1", "assetId": "BTC"}}`,
		},
		{operation: "listDeliveries", query: "eventId=evt-1"},
		{operation: "getDelivery", arguments: delivery},
		{operation: "retryDelivery", arguments: delivery, note: "This is 409 unless the endpoint refused the delivery."},
		{
			operation: "replayDeliveries",
			needs:     []string{"putOutbound"},
			warning:   "This sends all of the outbound endpoint's dead deliveries again.",
			body:      `{"since": "2026-01-01T00:00:00Z"}`,
		},
		{operation: "listEgressIPs"},

		{operation: "getWorkspace", arguments: workspace},
		{operation: "updateWorkspace", warning: "This replaces the workspace's name.", arguments: workspace, body: `{"name": "Trial"}`},
		{operation: "createProject", arguments: workspace, body: `{"name": "A customer"}`, keep: "item.id", variable: "NEW_PROJECT_ID"},
		{operation: "listProjects", arguments: workspace},
		{operation: "getProject", arguments: project},
		{operation: "updateProject", arguments: project, body: `{"name": "Our first customer"}`},
		{
			operation: "createPortalLink",
			arguments: ownProject,
			body:      `{"permissions": ["api:channel:read", "api:notification:read"], "expires_in": 3600}`,
		},
		{
			operation: "createProjectKey",
			arguments: ownProject,
			body:      `{"name": "ledger", "permissions": ["api:transaction:read"]}`,
			keep:      "item.id",
			variable:  "API_KEY_ID",
		},
		{operation: "listProjectKeys", arguments: ownProject},
		{operation: "revokeProjectKey", arguments: []string{"$PROJECT_ID", "$API_KEY_ID"}},
		{
			operation: "createWorkspaceKey",
			arguments: workspace,
			body:      `{"type": "rpc", "name": "wallet"}`,
			keep:      "item.id",
			variable:  "RPC_KEY_ID",
		},
		{operation: "listWorkspaceKeys", arguments: workspace},
		{
			operation: "callRPC",
			arguments: []string{"eip155:1"},
			body:      `{"jsonrpc": "2.0", "id": 1, "method": "eth_blockNumber", "params": []}`,
			needs:     []string{"createWorkspaceKey"},
			note:      "RPC_KEY is the key in that answer. The operator must have set --rpc-upstream.",
		},
		{operation: "revokeWorkspaceKey", arguments: []string{"$WORKSPACE_ID", "$RPC_KEY_ID"}},
		{
			operation: "inviteMember",
			arguments: workspace,
			body:      `{"email": "support@example.com", "role": "admin"}`,
			keep:      "item.id",
			variable:  "MEMBER_ID",
		},
		{operation: "listMembers", arguments: workspace},
		{operation: "getMember", arguments: member},
		{operation: "updateMember", arguments: member, body: `{"role": "viewer"}`},
		{operation: "listAuditLog", arguments: workspace, query: "action=member.update"},
		{operation: "resetMember", warning: "This takes the member's password away, and signs them out.", arguments: member},

		{operation: "removeMember", arguments: member},
		{operation: "deleteProject", arguments: project},
		{operation: "deleteEventType", warning: "Events of this type are refused from then on, for every project.", arguments: eventType},
		{operation: "deleteOutbound", warning: "This ends the project's outbound endpoint, and cancels its unfinished deliveries."},
		{operation: "deleteSubscription", arguments: subscription},
		{operation: "deleteChannel", arguments: channel},
		{operation: "deleteXpub", arguments: xpub},
		{operation: "deleteAddress", warning: "This stops tracking the address.", arguments: address},
		{
			operation: "skipBlocks",
			needs:     []string{"ingestHeads"},
			warning:   "These blocks will never be read, for any project.",
			arguments: chain,
			body:      `{"from_height": 90, "to_height": 99}`,
		},
		{
			operation: "rewindChain",
			needs:     []string{"ingestHeads"},
			warning:   "This forgets the chain's heads from that height up, for every project.",
			arguments: chain,
			query:     "from_height=100",
		},
	}
}
