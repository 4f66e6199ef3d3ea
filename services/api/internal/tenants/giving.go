package tenants

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/auth"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/catalog"
)

// This file is the rule that nobody gives more than they hold.

// choosePermissions returns those asked for, once each. They must be among the known ones.
func choosePermissions(asked, known []string, faults *problem.Fields) (chosen []string) {
	if len(asked) == 0 {
		faults.Add("permissions", "must list at least one of: %s", strings.Join(known, ", "))
	}
	for i, permission := range asked {
		if !slices.Contains(known, permission) {
			faults.Add(fmt.Sprintf("permissions[%d]", i), "must be one of: %s", strings.Join(known, ", "))
		} else if !slices.Contains(chosen, permission) {
			chosen = append(chosen, permission)
		}
	}
	return chosen
}

// mayGiveRole guards an invitation, a change of role and a reset: the caller could use each to sign in as that member.
func mayGiveRole(call *rest.Call, role string) error {
	lacking := call.LacksToGive(auth.PermissionsOf(role))
	if len(lacking) > 0 {
		return problem.Forbidden("The role %s can do more than the caller, who lacks %s.", role, strings.Join(lacking, ", "))
	}
	return nil
}

// inheritLimits gives a new management key its maker's expiry and ranges, where it names none of its own.
func inheritLimits(key, maker *catalog.Key) {
	if maker == nil || key.Type != catalog.KeyManagement {
		return
	}
	if key.ExpiresAt.IsZero() {
		key.ExpiresAt = maker.ExpiresAt
	}
	if len(key.AllowedCIDRs) == 0 {
		key.AllowedCIDRs = maker.AllowedCIDRs
	}
}

// mayIssue lets API and RPC keys pass: issuing them, for other programs in other places, is what mgt:key:write is for.
func mayIssue(call *rest.Call, key model.Key) error {
	if key.Type != string(catalog.KeyManagement) {
		return nil
	}
	lacking := call.LacksToGive(key.Permissions)
	if len(lacking) > 0 {
		return problem.Forbidden("A management key can't be given %s by a caller who lacks it.", lacking[0])
	}
	maker := call.Key
	switch {
	case maker == nil:
	case !maker.ExpiresAt.IsZero() && (key.ExpiresAt == nil || key.ExpiresAt.After(maker.ExpiresAt)):
		return problem.Forbidden(
			"A management key can't outlast the key that issues it, which expires at %s.",
			maker.ExpiresAt.Format(time.RFC3339),
		)
	case len(maker.AllowedCIDRs) > 0 && !rangesWithin(key.AllowedCIDRs, maker.AllowedCIDRs):
		return problem.Forbidden("A management key can't work from more addresses than the key that issues it.")
	}
	return nil
}

// rangesWithin takes no ranges for every address.
func rangesWithin(ranges []string, bounds []netip.Prefix) bool {
	for _, text := range ranges {
		inner, _ := parseRange(text)
		if !slices.ContainsFunc(
			bounds,
			func(outer netip.Prefix) bool { return outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr()) },
		) {
			return false
		}
	}
	return len(ranges) > 0
}
