package console

import "net/http"

// question stops a form whose page was out of date, and so asked less than it should have.
type question struct {
	Warning string
	// Button sends the form to Path, and Back leaves things as they are.
	Button, Path, Back string
}

func (v *visit) ask(title string, q question) error {
	v.Status = http.StatusConflict
	return v.render("question", title, q)
}
