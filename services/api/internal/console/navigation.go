package console

import (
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

// Navigation lists the pages that the principal may open. It is never empty.
func (v *visit) Navigation() (groups []linkGroup) {
	here := v.req.URL.Path
	add := func(group, label, path, operation string) {
		if operation != "" && !v.May(operation) {
			return
		}
		if len(groups) == 0 || groups[len(groups)-1].Name != group {
			groups = append(groups, linkGroup{Name: group})
		}
		// The pages of the other links lie under these two.
		isRoot := path == v.Base() || path == "/workspace"
		last := &groups[len(groups)-1]
		last.Links = append(last.Links, link{label, path, here == path || !isRoot && strings.HasPrefix(here, path+"/")})
	}
	if v.Project.ID != "" {
		add("Project", "Overview", v.Base(), "getStats")
		add("Project", "Notifications", v.Base()+"/notifications", "listNotifications")
		add("Project", "Channels", v.Base()+"/channels", "listChannels")
		add("Project", "Subscriptions", v.Base()+"/subscriptions", "listSubscriptions")
		add("Project", "Addresses", v.Base()+"/addresses", "listAddresses")
		add("Project", "Outbound", v.Base()+"/outbound", "getOutbound")
	}
	add("Workspace", "Projects", "/workspace/projects", "listProjects")
	add("Workspace", "Keys", "/workspace/keys", "listWorkspaceKeys")
	add("Workspace", "Members", "/workspace/members", "listMembers")
	add("Workspace", "Settings", "/workspace", "getWorkspace")
	add("Help", "API reference", "/reference", "")
	return groups
}
