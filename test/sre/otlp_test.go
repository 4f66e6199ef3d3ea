package sre_test

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"

	collectmetrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	collecttraces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// otlpReceiver keeps what is exported to it.
type otlpReceiver struct {
	// addrs are by the value of OTEL_EXPORTER_OTLP_PROTOCOL.
	addrs map[string]string

	mu      sync.Mutex
	spans   []span
	metrics []string
	// wire is every request as it was encoded, in which text stays readable.
	wire []byte
}

type span struct {
	*tracepb.Span
	service string
}

func (s span) traceID() string             { return hex.EncodeToString(s.GetTraceId()) }
func (s span) id() string                  { return hex.EncodeToString(s.GetSpanId()) }
func (s span) parentID() string            { return hex.EncodeToString(s.GetParentSpanId()) }
func (s span) attribute(key string) string { return attribute(s.GetAttributes(), key) }

func attribute(attributes []*common.KeyValue, key string) string {
	for _, a := range attributes {
		if a.GetKey() != key {
			continue
		}
		if number, ok := a.GetValue().GetValue().(*common.AnyValue_IntValue); ok {
			return strconv.FormatInt(number.IntValue, 10)
		}
		return a.GetValue().GetStringValue()
	}
	return ""
}

func newOTLPReceiver(t *testing.T) *otlpReceiver {
	r := &otlpReceiver{}
	traces, metrics := traceService{receiver: r}, metricService{receiver: r}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := grpc.NewServer()
	collecttraces.RegisterTraceServiceServer(server, traces)
	collectmetrics.RegisterMetricsServiceServer(server, metrics)
	// A failure to serve shows as telemetry that never arrives.
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	mux := http.NewServeMux()
	mux.Handle("POST /v1/traces", overHTTP(&collecttraces.ExportTraceServiceRequest{}, traces.Export))
	mux.Handle("POST /v1/metrics", overHTTP(&collectmetrics.ExportMetricsServiceRequest{}, metrics.Export))
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)

	r.addrs = map[string]string{"grpc": listener.Addr().String(), "http/protobuf": web.Listener.Addr().String()}
	return r
}

func overHTTP[In, Out proto.Message](empty In, export func(context.Context, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		in := proto.CloneOf(empty)
		body, err := io.ReadAll(req.Body)
		if err == nil {
			err = proto.Unmarshal(body, in)
		}
		if err == nil {
			_, err = export(req.Context(), in)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/x-protobuf")
	}
}

// received returns the spans, the metrics' names and the bytes so far.
func (r *otlpReceiver) received() (spans []span, metrics []string, wire string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans), slices.Clone(r.metrics), string(r.wire)
}

type traceService struct {
	collecttraces.UnimplementedTraceServiceServer
	receiver *otlpReceiver
}

func (s traceService) Export(_ context.Context, req *collecttraces.ExportTraceServiceRequest) (_ *collecttraces.ExportTraceServiceResponse, err error) {
	r := s.receiver
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range req.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, one := range scope.GetSpans() {
				r.spans = append(r.spans, span{one, attribute(resource.GetResource().GetAttributes(), "service.name")})
			}
		}
	}
	r.wire, err = proto.MarshalOptions{}.MarshalAppend(r.wire, req)
	return &collecttraces.ExportTraceServiceResponse{}, err
}

type metricService struct {
	collectmetrics.UnimplementedMetricsServiceServer
	receiver *otlpReceiver
}

func (s metricService) Export(_ context.Context, req *collectmetrics.ExportMetricsServiceRequest) (_ *collectmetrics.ExportMetricsServiceResponse, err error) {
	r := s.receiver
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range req.GetResourceMetrics() {
		for _, scope := range resource.GetScopeMetrics() {
			for _, metric := range scope.GetMetrics() {
				r.metrics = append(r.metrics, metric.GetName())
			}
		}
	}
	r.wire, err = proto.MarshalOptions{}.MarshalAppend(r.wire, req)
	return &collectmetrics.ExportMetricsServiceResponse{}, err
}
