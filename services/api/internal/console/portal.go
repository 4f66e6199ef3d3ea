package console

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/chainbell/chainbell/services/api/internal/console/signin"
	"github.com/chainbell/chainbell/services/api/internal/portal"
	"github.com/chainbell/chainbell/services/api/internal/problem"
)

var (
	errNoPortalLink = problem.New(
		http.StatusNotFound,
		"This link has been used or has expired. Go back to the site that gave it to you, and open it again from there.",
	)
	errPortalEnded = problem.New(http.StatusUnauthorized, "Your visit has ended")
)

var originForm = regexp.MustCompile(`^https?://(?:(?:\*\.)?[a-z0-9-]+(?:\.[a-z0-9-]+)*)(?::\d{1,5})?$`)

// parseOrigins is strict, because the origins become part of a Content-Security-Policy.
func parseOrigins(given []string) (origins []string, err error) {
	for _, origin := range given {
		origin = strings.ToLower(strings.TrimRight(strings.TrimSpace(origin), "/"))
		if origin == "" {
			continue
		}
		if !originForm.MatchString(origin) {
			return nil, fmt.Errorf("--portal-origins: %q must be a scheme and a host with no path, such as https://app.example.com", origin)
		}
		origins = append(origins, origin)
	}
	return origins, nil
}

// IsPortal reports whether the visitor came by a portal link.
func (v *visit) IsPortal() bool { return v.session != nil && v.session.Portal != nil }

// framed reports whether the page is for a frame. A frame has cookies of its own, which only a portal link can set.
func (v *visit) framed() bool {
	return len(v.cfg.PortalOrigins) > 0 && v.req.Header.Get("Sec-Fetch-Dest") == "iframe"
}

// cameByPortal reports whether someone who is signed out is a platform's customer, who has no key or password.
func (v *visit) cameByPortal() bool { return v.framed() || v.cookies().Get(portalCookie) != "" }

// allowFraming lets the portal's origins frame this answer. It must never be one to a member or a key.
func (v *visit) allowFraming() {
	if len(v.cfg.PortalOrigins) > 0 {
		v.w.Header().Set("Content-Security-Policy", policyFor(strings.Join(v.cfg.PortalOrigins, " ")))
	}
}

// portalLink returns the unused link that the path holds.
func (v *visit) portalLink() (*portal.Link, error) {
	if err := v.cfg.Catalog.Sync(v.ctx); err != nil {
		return nil, err
	}
	link, err := v.links.Find(v.ctx, v.req.PathValue("link"))
	if err == nil && (link == nil || link.Principal(v.cfg.Catalog, v.cfg.Now()) == nil) {
		return nil, errNoPortalLink
	}
	return link, err
}

// portalPage signs a browser in at once. It asks first if that would sign a member or a key out, or if the request may
// be a chat program's, which fetches the links that pass through it.
func portalPage(v *visit) error {
	if v.Principal == nil || v.IsPortal() {
		v.allowFraming()
		h := v.req.Header
		if v.req.Method == http.MethodGet && h.Get("Sec-Fetch-Mode") == "navigate" && h.Get("Sec-Purpose") == "" {
			return enterPortal(v)
		}
	}
	link, err := v.portalLink()
	if err != nil {
		return err
	}
	project := v.cfg.Catalog.Projects.Get(link.ProjectID)
	if project == nil {
		return errNoPortalLink
	}
	return v.renderBare("portal", project.Name, nil)
}

func enterPortal(v *visit) error {
	link, err := v.portalLink()
	if err != nil {
		return err
	}
	first, err := v.links.Use(v.ctx, link)
	if err != nil {
		return err
	}
	if !first {
		return errNoPortalLink
	}
	return v.startSession(signin.Session{Portal: &link.Grant, ExpiresAt: link.ExpiresAt}, byPortalLink)
}

// OffersSignIn is false for a platform's customer, who has neither a key nor a password.
func (v *visit) OffersSignIn() bool {
	return !v.framed() && !strings.HasPrefix(v.req.URL.Path, portal.Path)
}
