package catalog

// Rescan is a project's request to have part of a chain read again.
type Rescan struct {
	ID        string `json:"id"`
	ProjectID string `json:"project_id"`
}
