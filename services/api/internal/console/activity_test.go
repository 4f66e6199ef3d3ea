package console

import "testing"

func TestAReversalIsNotShownAsMoneyComingIn(t *testing.T) {
	for state, want := range map[string]bool{"confirmed": false, "orphaned": true} {
		found := movements([]byte(`{"deposit":{"state":"` + state + `","amount":{"base":"7"},"internal_amount":{"base":"0"}}}`))
		if len(found) != 1 || found[0].IsReversed != want {
			t.Errorf("a deposit that is %s is shown as %+v", state, found)
		}
	}
}
