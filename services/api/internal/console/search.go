package console

import (
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/uuid"

	"github.com/chainbell/chainbell/services/api/internal/model"
)

// A search box takes any of several kinds of id, and the API has a filter for each.

// search lists by the first of the filters in which the text finds something.
func search[Item any](v *visit, operation, text string, others url.Values, filters ...string) (page model.List[Item], err error) {
	for _, filter := range filters {
		query := url.Values{filter: {text}}
		maps.Copy(query, others)
		if page, err = list[Item](v, operation, query); err != nil || text == "" || len(page.Items) > 0 {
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
