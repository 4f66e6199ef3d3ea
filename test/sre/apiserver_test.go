package sre_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/test/harness"
)

// namespace refuses a pod that breaks the restricted security standard, and warns of a Deployment that would.
const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/warn: restricted, pod-security.kubernetes.io/enforce: restricted}}}`

// anyObject stands in for an operator's definition, so its objects are checked for their metadata only.
const anyObject = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[4]s}
  versions:
    - name: %[3]s
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

func TestAnAPIServerAcceptsTheChart(t *testing.T) {
	t.Parallel()
	beside := parseManifests(t, read(t, "deploy/kubernetes/nats.yaml")+"---\n"+read(t, "deploy/kubernetes/postgres.yaml"))
	plain, full := slices.Concat(render(t), beside), render(t, everything(t)...)
	server := startAPIServer(t)

	for _, kind := range []string{"ScaledObject", "ServiceMonitor", "PrometheusRule"} {
		m := ofKind(full, kind)[0]
		group, version, _ := strings.Cut(m.APIVersion, "/")
		server.create(t, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(anyObject, m.plural(), group, version, kind))
		harness.Eventually(t, kind+" to be served", func() bool { return server.send(http.MethodGet, m.path("plain"), "").status == http.StatusOK })
	}
	for name, manifests := range map[string][]manifest{"plain": plain, "full": full} {
		server.create(t, "/api/v1/namespaces", fmt.Sprintf(namespace, name))
		for _, m := range manifests {
			server.create(t, m.path(name), m.text)
		}
	}

	m := ofKind(plain, "Deployment")[0]
	misspelt := server.send(http.MethodPost, m.path("default"), strings.Replace(m.text, "readinessProbe", "readinesProbe", 1))
	equal(t, "the answer to a misspelt field", misspelt.status, http.StatusBadRequest)

	t.Run("helm upgrades the released chart", func(t *testing.T) { upgradeReleasedChart(t, server) })
}

func upgradeReleasedChart(t *testing.T, server apiServer) {
	released := harness.LastRelease.Source(t)
	config := tempFile(t, fmt.Sprintf(`{current-context: t, contexts: [{name: t, context: {cluster: t, user: t}}],
  clusters: [{name: t, cluster: {server: %q, certificate-authority: %q}}], users: [{name: t, user: {token: %q}}]}`, server.url, server.certificate, server.token))
	for name, values := range map[string][]string{"defaults": nil, "everything": {"--values", filepath.Join(released, "test/sre/testdata/everything.yaml")}} {
		server.create(t, "/api/v1/namespaces", fmt.Sprintf(namespace, name))
		helm := func(args ...string) {
			t.Helper()
			_, stderr, err := try(t, nil, "helm", append(args, "--kubeconfig", config, "--namespace", name)...)
			if err != nil || strings.Contains(stderr, "PodSecurity") {
				t.Fatalf("helm %s with %s: %v\n%s", args[0], name, err, stderr)
			}
		}
		helm(append([]string{"install", "chainbell", filepath.Join(released, chart)}, values...)...)
		helm("upgrade", "chainbell", source(t, chart), "--reuse-values")

		// The old replicas must go by themselves, since the new ones wait for that.
		deployments := gjson.Get(server.send(http.MethodGet, "/apis/apps/v1/namespaces/"+name+"/deployments", "").body, "items").Array()
		var services int
		for _, d := range deployments {
			deployment := d.Get("metadata.name").Str
			// An indexer stores nothing, so it has no format.
			if !strings.HasPrefix(deployment, "chainbell-index-") {
				services++
				equal(t, deployment+" is of this format", strings.HasSuffix(deployment, "-f3"), true)
			}
			// With no controllers here, the test makes each Deployment's pod.
			server.create(t, "/api/v1/namespaces/"+name+"/pods",
				fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":%q},"spec":%s}`, deployment, d.Get("spec.template.spec").Raw))
		}
		equal(t, "the services' Deployments", services, len(harness.AllServices))

		// The runbook's way to stop the dispatchers, after an autoscaler has set their number.
		dispatcher := "/apis/apps/v1/namespaces/" + name + "/deployments/chainbell-dispatcher-f3"
		scale := `{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: chainbell-dispatcher-f3}, spec: {replicas: 7}}`
		equal(t, "the answer to scaling", server.send(http.MethodPut, dispatcher+"/scale", scale).status, http.StatusOK)
		helm("upgrade", "chainbell", source(t, chart), "--reuse-values", "--force-conflicts", "--set", "services.dispatcher.replicas=0")
		equal(t, "dispatchers", gjson.Get(server.send(http.MethodGet, dispatcher, "").body, "spec.replicas").Raw, "0")
	}
}

func (m manifest) plural() string {
	return strings.Replace(strings.ToLower(m.Kind)+"s", "policys", "policies", 1)
}

func (m manifest) path(namespace string) string {
	root := "/apis/"
	if m.APIVersion == "v1" {
		root = "/api/"
	}
	return root + m.APIVersion + "/namespaces/" + namespace + "/" + m.plural()
}

type apiServer struct {
	url, token, certificate string
	client                  *http.Client
}

func startAPIServer(t *testing.T) apiServer {
	t.Helper()
	etcd, kube := need(t, "etcd"), need(t, "kube-apiserver")
	store, peer, addr := "http://"+harness.FreeAddr(t), "http://"+harness.FreeAddr(t), harness.FreeAddr(t)
	harness.Start(t, etcd, nil, "--data-dir", filepath.Join(t.TempDir(), "etcd"), "--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	keyFile := tempFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	server, certificates := apiServer{url: "https://" + addr, token: rand.Text()}, t.TempDir()
	host, port, _ := net.SplitHostPort(addr)
	harness.Start(t, kube, nil, "--etcd-servers", store, "--bind-address", host, "--secure-port", port, "--cert-dir", certificates,
		"--advertise-address", host, "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "192.0.2.0/24",
		"--token-auth-file", tempFile(t, server.token+",test,test,system:masters\n"), "--authorization-mode", "RBAC",
		"--disable-admission-plugins", "ServiceAccount",
		"--service-account-issuer", server.url, "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile)

	server.certificate = filepath.Join(certificates, "apiserver.crt")
	// The server has written its certificate by the time that it listens.
	roots := x509.NewCertPool()
	harness.Eventually(t, "the API server's certificate", func() bool {
		certificate, err := os.ReadFile(server.certificate)
		return err == nil && listens(addr) && roots.AppendCertsFromPEM(certificate)
	})
	server.client = &http.Client{Timeout: harness.Timeout, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	harness.Eventually(t, "the API server", func() bool { return server.send(http.MethodGet, "/readyz", "").status == http.StatusOK })
	return server
}

type kubeReply struct {
	status        int
	body, warning string
}

// send gives status 0 when no answer comes.
func (s apiServer) send(method, path, body string) kubeReply {
	req, err := http.NewRequest(method, s.url+path+"?fieldValidation=Strict", strings.NewReader(body))
	if err != nil {
		return kubeReply{body: err.Error()}
	}
	req.Header.Set("Authorization", "Bearer "+s.token)
	req.Header.Set("Content-Type", "application/yaml")
	res, err := s.client.Do(req)
	if err != nil {
		return kubeReply{body: err.Error()}
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	if err != nil {
		return kubeReply{body: err.Error()}
	}
	return kubeReply{res.StatusCode, string(answer), res.Header.Get("Warning")}
}

func (s apiServer) create(t *testing.T, path, object string) {
	t.Helper()
	if reply := s.send(http.MethodPost, path, object); reply.status != http.StatusCreated || reply.warning != "" {
		t.Errorf("POST %s: %d %s %.600s", path, reply.status, reply.warning, reply.body)
	}
}
