package console

import (
	"net/http"

	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/model"
)

const membersPath = "/workspace/members"

func membersPage(v *visit) error {
	members, err := list[model.Member](v, "listMembers", nil, v.Principal.WorkspaceID)
	if err != nil {
		return err
	}
	return v.render("members", "Members", members)
}

func inviteMember(v *visit) error {
	in := model.MemberInput{Email: v.Text("email"), Role: v.Text("role")}
	invited, err := call[model.InvitedMember](v, "inviteMember", in, v.Principal.WorkspaceID)
	if hasStatus(err, http.StatusConflict) {
		return form.OnField("email", err)
	}
	if err != nil {
		return err
	}
	return v.render("secret", "Invitation ready", revealed{
		Advice:  "Chainbell sends no email, so pass it on to " + invited.Item.Email + " yourself. It works once, for 7 days.",
		Secrets: []form.Option{{Label: "Invitation link", Value: invited.InvitationURL}}, Next: membersPath,
	})
}

// renewInvitation asks first if the member has joined since the page was loaded, since a new link takes their password.
func renewInvitation(v *visit) error {
	member, err := oneToChange[model.Member](v, "getMember", v.Principal.WorkspaceID, v.id())
	if err != nil {
		return err
	}
	if member.InvitationExpiresAt != nil {
		return resetMember(v)
	}
	return v.ask("Reset the password of "+member.Email+"?", question{
		Warning: "They have joined since your page was loaded. A new link signs them out, and their password stops working.",
		Button:  "Reset password", Path: membersPath + "/" + member.ID + "/reset", Back: membersPath,
	})
}

func resetMember(v *visit) error {
	reset, err := call[model.PasswordReset](v, "resetMember", nil, v.Principal.WorkspaceID, v.id())
	if err != nil {
		return err
	}
	return v.render("secret", "Link ready", revealed{
		Advice:  "Pass it on to " + reset.Item.Email + ", who is signed out until they set a password with it. It works once, for 7 days.",
		Secrets: []form.Option{{Label: "Link for a new password", Value: reset.ResetURL}}, Next: membersPath,
	})
}

func changeRole(v *visit) error {
	after := model.MemberInput{Role: v.req.PathValue("role")}
	if err := patch(v, "updateMember", model.MemberInput{}, after, v.Principal.WorkspaceID, v.id()); err != nil {
		return err
	}
	return v.redirect(membersPath, "The role was changed.")
}

func removeMember(v *visit) error {
	if err := v.do("removeMember", nil, v.Principal.WorkspaceID, v.id()); err != nil {
		return err
	}
	return v.redirect(membersPath, "The member was removed, and is signed out.")
}
