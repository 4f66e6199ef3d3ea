package evmindexer

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRunsTheIndexer(t *testing.T) {
	if _, err := New(Config{}); err == nil || !strings.HasPrefix(err.Error(), "--rpc-url") {
		t.Errorf("with no node, New() = %v", err)
	}
	ctx, asked := context.WithCancel(t.Context())
	node := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked() }))
	defer node.Close()
	ix, err := New(Config{RPCURL: node.URL, APIURL: node.URL, IngestKey: "vilna_ing_" + strings.Repeat("a", 30), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	if err := ix.Run(ctx); err != nil || ix.Ready() == nil {
		t.Errorf("Run() = %v, and then Ready() = %v", err, ix.Ready())
	}
}
