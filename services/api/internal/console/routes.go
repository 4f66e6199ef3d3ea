package console

import "github.com/chainbell/chainbell/services/api/internal/portal"

// route is a page, or the target of a form.
type route struct {
	pattern string
	// operation is the API's operation that the route is for. Whoever lacks its permission is refused at once.
	operation string
	handle    func(*visit) error
	// form shows a refused request's page again, with what was typed.
	form func(*visit) error
	// public routes need no session.
	public bool
	// maxBody is in bytes; 0 means maxForm.
	maxBody int64
}

// routes lists them all. The project is in the path and not in the session, so that links can be shared and two tabs
// can work in two projects.
func routes() []route {
	get := func(path, operation string, page func(*visit) error) route {
		return route{pattern: "GET " + path, operation: operation, handle: page}
	}
	post := func(path, operation string, handle, form func(*visit) error) route {
		return route{pattern: "POST " + path, operation: operation, handle: handle, form: form}
	}
	const p, w = "/p/{project}", "/workspace"
	return []route{
		{pattern: "GET /{$}", public: true, handle: home},
		{pattern: "GET /sign-in", public: true, handle: signInPage},
		{pattern: "POST /sign-in/key", public: true, handle: signInWithKey, form: signInPage},
		{pattern: "POST /sign-in/member", public: true, handle: signInAsMember, form: signInPage},
		{pattern: "GET " + signOnPath, public: true, handle: beginSignOn, form: signInPage},
		{pattern: "GET " + callbackPath, public: true, handle: finishSignOn, form: signInPage},
		{pattern: "GET /invitations/{invitation}", public: true, handle: invitationPage},
		{pattern: "POST /invitations/{invitation}", public: true, handle: acceptInvitation, form: invitationPage},
		{pattern: "GET " + portal.Path + "{link}", public: true, handle: portalPage},
		{pattern: "POST " + portal.Path + "{link}", public: true, handle: enterPortal},
		{pattern: "POST " + signOutPath, public: true, handle: signOut},
		get(passwordPath, "", passwordPage),
		post(passwordPath, "", changePassword, passwordPage),
		post("/switch-workspace", "", switchWorkspace, nil),
		get("/reference", "", referencePage),

		get(p, "getStats", overviewPage),
		get(p+"/transactions", "listTransactions", transactionsPage),
		get(p+"/transactions/export", "exportTransactions", exportTransactions),
		get(p+"/transactions/{chain}/{id}", "getTransaction", transactionPage),
		get(p+"/balances", "listBalances", balancesPage),
		get(p+"/balances/export", "listBalances", exportBalances),
		get(p+"/balances/accept", "acceptBalances", acceptFormPage),
		post(p+"/balances/accept", "acceptBalances", acceptBalances, acceptFormPage),
		get(p+"/balances/check", "createBalanceCheck", checkFormPage),
		post(p+"/balances/check", "createBalanceCheck", createBalanceCheck, checkFormPage),
		post(
			p+"/balances/checks/{id}/cancel",
			"cancelBalanceCheck",
			remove("cancelBalanceCheck", "/balances", "The check is over."),
			balancesPage,
		),
		get(p+"/notifications", "listNotifications", notificationsPage),
		get(p+"/notifications/{id}", "", notificationPage),
		post(p+"/notifications/{id}/resend", "resendNotification", resend("resendNotification"), notificationPage),
		post(p+"/notifications/{id}/retry", "retryDelivery", resend("retryDelivery"), notificationPage),

		get(p+"/invoices", "listInvoices", invoicesPage),
		get(p+"/invoices/new", "createInvoice", invoiceFormPage),
		post(p+"/invoices/new", "createInvoice", createInvoice, invoiceFormPage),
		get(p+"/invoices/{id}", "getInvoice", invoicePage),
		post(p+"/invoices/{id}/cancel", "cancelInvoice", cancelInvoice, invoicePage),
		get(p+"/payouts", "listPayouts", payoutsPage),
		get(p+"/payouts/new", "createPayout", payoutFormPage),
		post(p+"/payouts/new", "createPayout", createPayout, payoutFormPage),

		get(p+"/channels", "listChannels", channelsPage),
		get(p+"/channels/new", "createChannel", channelFormPage),
		post(p+"/channels/new", "createChannel", createChannel, channelFormPage),
		get(p+"/channels/{id}", "getChannel", channelPage),
		get(p+"/channels/{id}/edit", "updateChannel", channelFormPage),
		post(p+"/channels/{id}/edit", "updateChannel", updateChannel, channelFormPage),
		post(p+"/channels/{id}/test", "testChannel", testChannel, channelPage),
		post(
			p+"/channels/{id}/enable",
			"enableChannel",
			onChannel("enableChannel", "The channel is enabled, and its held notifications are on their way."),
			channelPage,
		),
		post(
			p+"/channels/{id}/disable",
			"disableChannel",
			onChannel("disableChannel", "The channel is disabled. Its notifications are held."),
			channelPage,
		),
		post(p+"/channels/{id}/rotate", "rotateWebhookSecret", rotateSecret, channelPage),
		post(
			p+"/channels/{id}/end-overlap",
			"deletePreviousWebhookSecret",
			onChannel("deletePreviousWebhookSecret", "The previous secret no longer signs."),
			channelPage,
		),
		get(p+"/channels/{id}/replay", "replayChannel", replayPage),
		post(p+"/channels/{id}/replay", "replayChannel", replay, replayPage),
		post(p+"/channels/{id}/delete", "deleteChannel", remove("deleteChannel", "/channels", "The channel was deleted."), channelPage),

		get(p+"/subscriptions", "listSubscriptions", subscriptionsPage),
		get(p+"/subscriptions/new", "createSubscription", subscriptionFormPage),
		post(p+"/subscriptions/new", "createSubscription", createSubscription, subscriptionFormPage),
		get(p+"/subscriptions/{id}/edit", "updateSubscription", subscriptionFormPage),
		post(p+"/subscriptions/{id}/edit", "updateSubscription", updateSubscription, subscriptionFormPage),
		post(p+"/subscriptions/{id}/pause", "updateSubscription", setSubscriptionEnabled(false, pausedNotice), subscriptionsPage),
		post(
			p+"/subscriptions/{id}/resume",
			"updateSubscription",
			setSubscriptionEnabled(true, "The subscription notifies again, from now on."),
			subscriptionsPage,
		),
		post(
			p+"/subscriptions/{id}/delete",
			"deleteSubscription",
			remove("deleteSubscription", "/subscriptions", "The subscription was deleted."),
			subscriptionsPage,
		),

		get(p+"/addresses", "listAddresses", addressesPage),
		post(p+"/addresses", "createAddress", createAddress, addressesPage),
		get(p+"/addresses/import", "importAddresses", importPage),
		{
			pattern:   "POST " + p + "/addresses/import",
			operation: "importAddresses",
			handle:    importAddresses,
			form:      importPage,
			maxBody:   maxUpload,
		},
		get(p+"/addresses/{id}/edit", "updateAddress", addressFormPage),
		post(p+"/addresses/{id}/edit", "updateAddress", updateAddress, addressFormPage),
		post(
			p+"/addresses/{id}/delete",
			"deleteAddress",
			remove("deleteAddress", "/addresses", "The address is no longer tracked."),
			addressesPage,
		),

		get(p+"/xpubs", "listXpubs", xpubsPage),
		get(p+"/xpubs/new", "createXpub", xpubFormPage),
		post(p+"/xpubs/new", "createXpub", createXpub, xpubFormPage),
		get(p+"/xpubs/{id}/edit", "updateXpub", xpubLimitPage),
		post(p+"/xpubs/{id}/edit", "updateXpub", raiseGapLimit, xpubLimitPage),
		get(p+"/xpubs/{id}/next", "nextAddress", nextAddressPage),
		post(p+"/xpubs/{id}/next", "nextAddress", handOutAddress, nextAddressPage),
		post(
			p+"/xpubs/{id}/delete",
			"deleteXpub",
			remove("deleteXpub", "/xpubs", "The key and its addresses are no longer tracked."),
			xpubsPage,
		),
		get(p+"/rescans", "listRescans", rescansPage),
		get(p+"/rescans/new", "createRescan", rescanFormPage),
		post(p+"/rescans/new", "createRescan", createRescan, rescanFormPage),
		post(
			p+"/rescans/{id}/cancel",
			"cancelRescan",
			remove("cancelRescan", "/rescans", "The rescan is over. What it found stays."),
			rescansPage,
		),

		get(p+"/outbound", "getOutbound", outboundPage),
		get(p+"/outbound/deliveries/{id}", "getDelivery", notificationPage),
		post(p+"/outbound/deliveries/{id}/retry", "retryDelivery", resend("retryDelivery"), notificationPage),
		get(p+"/outbound/edit", "putOutbound", outboundFormPage),
		post(p+"/outbound/edit", "putOutbound", putOutbound, outboundFormPage),
		post(p+"/outbound/test", "testOutbound", testOutbound, outboundPage),
		get(p+"/outbound/replay", "replayDeliveries", replayPage),
		post(p+"/outbound/replay", "replayDeliveries", replay, replayPage),
		post(
			p+"/outbound/delete",
			"deleteOutbound",
			remove("deleteOutbound", "/outbound", "The outbound endpoint was deleted."),
			outboundPage,
		),

		get(w, "getWorkspace", workspacePage),
		post(w, "updateWorkspace", renameWorkspace, workspacePage),
		get(auditLogPath, "listAuditLog", auditLogPage),
		get(auditLogPath+"/export", "listAuditLog", exportAuditLog),
		get(w+"/projects", "listProjects", projectsPage),
		post(w+"/projects", "createProject", createProject, projectsPage),
		get(w+"/projects/{id}/edit", "updateProject", projectFormPage),
		post(w+"/projects/{id}/edit", "updateProject", renameProject, projectFormPage),
		post(w+"/projects/{id}/delete", "deleteProject", deleteProject, projectsPage),

		get(w+"/keys", "listWorkspaceKeys", keysPage),
		get(w+"/keys/new", "createWorkspaceKey", keyFormPage),
		post(w+"/keys/new", "createWorkspaceKey", createKey, keyFormPage),
		post(w+"/keys/{key}/revoke", "revokeWorkspaceKey", revokeKey, keysPage),
		get(w+"/keys/of/{id}", "listProjectKeys", keysPage),
		get(w+"/keys/of/{id}/new", "createProjectKey", keyFormPage),
		post(w+"/keys/of/{id}/new", "createProjectKey", createKey, keyFormPage),
		post(w+"/keys/of/{id}/{key}/revoke", "revokeProjectKey", revokeKey, keysPage),

		get(w+"/members", "listMembers", membersPage),
		post(w+"/members", "inviteMember", inviteMember, membersPage),
		post(w+"/members/{id}/make/{role}", "updateMember", changeRole, membersPage),
		post(w+"/members/{id}/new-link", "resetMember", renewInvitation, membersPage),
		post(w+"/members/{id}/reset", "resetMember", resetMember, membersPage),
		post(w+"/members/{id}/remove", "removeMember", removeMember, membersPage),
	}
}

// remove deletes the object that the path names, and goes to one of the project's lists.
func remove(operation, list, done string) func(*visit) error {
	return func(v *visit) error {
		if err := v.do(operation, nil, v.id()); err != nil {
			return err
		}
		return v.redirect(v.ListPath(list), done)
	}
}
