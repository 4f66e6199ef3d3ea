package catalog

// Xpub is an extended public key whose addresses a project tracks.
type Xpub struct {
	ID        string `json:"id"`
	ProjectID string `json:"project_id"`
}
