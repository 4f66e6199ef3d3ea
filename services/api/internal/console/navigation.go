package console

import (
	"slices"
	"strings"
)

type linkGroup struct {
	Name  string
	Links []link
}

type link struct {
	Label, Path string
	Current     bool
}

// section is a part of the console that the navigation leads to.
type section struct {
	group, label string
	// entrances are tried in order: a key that may create channels but not list them gets the form.
	entrances []entrance
}

// entrance has a path under the project's, unless it is the workspace's.
type entrance struct{ path, operation string }

const activityGroup, trackingGroup, deliveryGroup, workspaceGroup = "Activity", "Tracking", "Delivery", "Workspace"

var sections = []section{
	{activityGroup, "Overview", []entrance{{"", "getStats"}}},
	{activityGroup, "Transactions", []entrance{{"/transactions", "listTransactions"}}},
	{activityGroup, "Balances", []entrance{{"/balances", "listBalances"}}},
	{activityGroup, "Notifications", []entrance{{"/notifications", "listNotifications"}}},
	{activityGroup, "Invoices", []entrance{{"/invoices", "listInvoices"}, {"/invoices/new", "createInvoice"}}},
	{activityGroup, "Payouts", []entrance{{"/payouts", "listPayouts"}}},
	{deliveryGroup, "Channels", []entrance{{"/channels", "listChannels"}, {"/channels/new", "createChannel"}}},
	{deliveryGroup, "Subscriptions", []entrance{{"/subscriptions", "listSubscriptions"}, {"/subscriptions/new", "createSubscription"}}},
	{deliveryGroup, "Outbound", []entrance{{"/outbound", "getOutbound"}}},
	{trackingGroup, "Addresses", []entrance{{"/addresses", "listAddresses"}, {"/addresses/import", "importAddresses"}}},
	{trackingGroup, "Extended keys", []entrance{{"/xpubs", "listXpubs"}, {"/xpubs/new", "createXpub"}}},
	{trackingGroup, "Rescans", []entrance{{"/rescans", "listRescans"}, {"/rescans/new", "createRescan"}}},
	{workspaceGroup, "Projects", []entrance{{"/workspace/projects", "listProjects"}}},
	{workspaceGroup, "Keys", []entrance{{"/workspace/keys", "listWorkspaceKeys"}, {"/workspace/keys/new", "createWorkspaceKey"}}},
	{workspaceGroup, "Members", []entrance{{"/workspace/members", "listMembers"}}},
	{workspaceGroup, "Audit log", []entrance{{auditLogPath, "listAuditLog"}}},
	{workspaceGroup, "Settings", []entrance{{"/workspace", "getWorkspace"}}},
}

// entranceFor returns the first that the permissions open.
func (v *visit) entranceFor(s section, permissions []string) (entrance, bool) {
	for _, e := range s.entrances {
		if slices.Contains(permissions, v.permission(e.operation)) {
			return e, true
		}
	}
	return entrance{}, false
}

// Back is where a form leads back to: the path, or home for a principal who may not open that.
func (v *visit) Back(operation, path string) string {
	if !v.May(operation) {
		return "/"
	}
	return path
}

// PagesOf names the sections that a key with these permissions opens.
func (v *visit) PagesOf(permissions []string) (labels []string) {
	for _, s := range sections {
		if _, opens := v.entranceFor(s, permissions); opens {
			labels = append(labels, s.label)
		}
	}
	return labels
}

// Navigation lists the pages that the principal may open. It is never empty.
func (v *visit) Navigation() (groups []linkGroup) {
	here := v.req.URL.Path
	add := func(group, label, path string) {
		if len(groups) == 0 || groups[len(groups)-1].Name != group {
			groups = append(groups, linkGroup{Name: group})
		}
		// The pages of the other links lie under these two.
		isRoot := path == v.Base() || path == "/workspace"
		last := &groups[len(groups)-1]
		last.Links = append(last.Links, link{label, path, here == path || !isRoot && strings.HasPrefix(here, path+"/")})
	}
	for _, s := range sections {
		e, opens := v.entranceFor(s, v.Principal.Permissions)
		switch {
		case opens && s.group == workspaceGroup:
			add(s.group, s.label, e.path)
		case opens && v.Project.ID != "":
			add(s.group, s.label, v.Base()+e.path)
		}
	}
	if v.hasPassword() {
		add("More", "Password", passwordPath)
	}
	add("More", "API reference", "/reference")
	return groups
}
