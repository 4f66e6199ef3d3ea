// Package manual checks the links in the Markdown, and writes the reference of metrics.
package manual

//go:generate go test -run ^TestTheMetricsReference$ -update .
