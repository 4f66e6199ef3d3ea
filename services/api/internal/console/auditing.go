package console

import (
	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/internal/audit"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// The API writes the audit entries of all that the console does through it. These are the console's own.
const (
	actionSignIn         = "console.sign_in"
	actionSignInFailed   = "console.sign_in_failed"
	actionSetPassword    = "member.set_password"
	actionChangePassword = "member.change_password"
)

var actionsWithNoRoute = []string{actionSignIn, actionSignInFailed, actionSetPassword, actionChangePassword, "workspace.create"}

// signInMethod says how someone showed who they are.
type signInMethod string

const (
	byKey        signInMethod = "key"
	byPassword   signInMethod = "password"
	bySignOn     signInMethod = "single_sign_on"
	byInvitation signInMethod = "invitation"
	byPortalLink signInMethod = "portal_link"
	// bySwitch is a member's move from another of their workspaces.
	bySwitch signInMethod = "switch"
)

// audited makes a change that someone makes to their own access, and writes its entry.
func (v *visit) audited(who *auth.Principal, action string, method signInMethod, change func() error) error {
	log := audit.Log{Broker: v.cfg.Broker, Logger: v.cfg.Logger}
	isUrgent := who.ProjectID == "" && action != actionSignInFailed
	if err := log.CheckRoom(v.ctx, who.WorkspaceID, who.ProjectID, isUrgent); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return log.Append(v.ctx, audit.Entry{
		At: v.cfg.Now(), Actor: who.Actor(), IP: v.cfg.Proxies.SourceText(v.req), Action: action, ObjectID: who.Actor().ID,
		WorkspaceID: who.WorkspaceID, ProjectID: who.ProjectID,
		After: audit.JSON(struct {
			Method signInMethod `json:"method"`
		}{method}),
	})
}

// auditWrongPassword is bounded by the throttle. An entry that finds no room is a log line alone.
func (v *visit) auditWrongPassword(member *catalog.Member) {
	err := v.audited(auth.ForMember(member, ""), actionSignInFailed, byPassword, func() error { return nil })
	if err != nil {
		v.cfg.Logger.Warn("a failed sign-in is not in the audit log", "member_id", member.ID, "error", err)
	}
}
