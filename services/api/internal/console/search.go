package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/internal/address"
)

// A search box takes any of several kinds of id, and the API has a filter for each.

// readSearch takes what was pasted for an address if it looks like one, and otherwise for an id such as a txid. Either
// may come in a block explorer's link.
func (v *visit) readSearch() (wallet, id string) {
	text := address.Bare(v.Text("q"))
	_, isTracked := v.cfg.Catalog.Addresses.Get(v.Project.ID, text)
	if isTracked || address.Family(text) != "" {
		return text, ""
	}
	_, txid := address.InLink(text)
	return "", cmp.Or(txid, text)
}

// nameMalformedAddress is for a search that has found nothing. If its text is a mistyped address, the box says so.
func (v *visit) nameMalformedAddress() {
	wallet, id := v.readSearch()
	if v.IsRefused() || wallet != "" || !addressLike.MatchString(id) {
		return
	}
	if err := (address.Admission{}).Check(id); err != nil {
		v.Refuse(problem.Invalid("q", "looks like a malformed address: it %v", err))
	}
}

// addressLike has an address's start and about its length, which is less than a txid's.
var addressLike = regexp.MustCompile(`^(?:[0oO][xX]\w{30,50}|[13LMDTt][0-9A-Za-z]{24,35}|(?i:bc|tb|ltc)1\w{20,70})$`)

// search lists by the first of the filters in which the text finds something.
func search[Item any](v *visit, operation, text string, others url.Values, filters ...string) (page model.List[Item], err error) {
	for _, filter := range filters {
		query := url.Values{filter: {text}}
		maps.Copy(query, others)
		page, err = list[Item](v, operation, query)
		if err != nil || text == "" || len(page.Items) > 0 {
			break
		}
	}
	return page, err
}

// notificationWithID returns the id of the notification that a text names, by its own id or by that of an outbound
// attempt. It is empty if there is none.
func notificationWithID(v *visit, text string) (string, error) {
	// Only the usual spelling counts, since a txid of 32 hex digits would parse too.
	id, _ := uuid.Parse(text)
	if !strings.EqualFold(id.String(), text) {
		return "", nil
	}
	operation := "getNotification"
	if !v.May(operation) {
		operation = "getDelivery"
	}
	if err := v.do(operation, nil, id.String()); !hasStatus(err, http.StatusNotFound) {
		return id.String(), err
	}
	if !v.May("listDeliveries") {
		return "", nil
	}
	found, err := call[model.List[model.Delivery]](v, "listDeliveries", url.Values{"attemptId": {id.String()}})
	if len(found.Items) == 0 {
		return "", err
	}
	return found.Items[0].ID, nil
}

func searchNotifications(v *visit, filters url.Values) (page model.List[model.Notification], err error) {
	wallet, txid := v.readSearch()
	switch {
	case wallet == "":
		page, err = search[model.Notification](v, "listNotifications", txid, filters, "txid")
	case v.May("listTransactions"):
		page, err = notificationsOf(v, wallet, filters)
	}
	if err != nil || len(page.Items) > 0 || page.Meta.NextCursor != nil || v.Text("q") == "" {
		return page, err
	}
	// An event's ids are whatever its publisher chose, so they are tried as they were typed.
	page, err = search[model.Notification](v, "listNotifications", v.Text("q"), filters, "published_event_id", "entity_id")
	if err == nil && len(page.Items) == 0 && wallet != "" && !v.May("listTransactions") {
		err = problem.Invalid("q", "is an address, and a search by address needs the permission %s", v.permission("listTransactions"))
	}
	return page, err
}

// notificationsOf lists the notifications of one page of an address's transactions, and goes on while there are none.
// Its cursor is that of the transactions.
func notificationsOf(v *visit, wallet string, filters url.Values) (found model.List[model.Notification], err error) {
	const mostPages = 8
	type transaction struct {
		ChainGID string `json:"chain_gid"`
		Txid     string `json:"txid"`
	}
	ofAddress := url.Values{"address": {wallet}}
	for range mostPages {
		transactions, err := list[transaction](v, "listTransactions", ofAddress)
		if err != nil {
			return found, err
		}
		for _, tx := range transactions.Items {
			query := url.Values{"txid": {tx.Txid}}
			maps.Copy(query, filters)
			notifications, err := allMatching[model.Notification](v, "listNotifications", query)
			if err != nil {
				return found, err
			}
			found.Items = append(found.Items, slices.DeleteFunc(notifications, func(n model.Notification) bool {
				return model.Or(n.ChainGID, "") != canonical.Chain(tx.ChainGID)
			})...)
		}
		found.Meta = transactions.Meta
		if len(found.Items) > 0 || found.Meta.NextCursor == nil {
			break
		}
		ofAddress.Set("cursor", *found.Meta.NextCursor)
	}
	return found, nil
}
