# Build from the repository's root: docker build -f deploy/Dockerfile -t chainbell .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY internal internal
COPY pkg pkg
COPY proto proto
COPY services services
ARG TARGETOS TARGETARCH VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags="-s -w -X github.com/chainbell/chainbell/services/chainbell/internal/node.version=$VERSION" \
    -o /out/chainbell ./services/chainbell \
    && mkdir /out/data

# The base holds the certificate authorities that deliveries need, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/chainbell /usr/local/bin/chainbell
COPY --from=build --chown=65532:65532 /out/data /data
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
ENV CHAINBELL_DATA_DIR=/data CHAINBELL_LISTEN=0.0.0.0:8080 CHAINBELL_OPS_LISTEN=0.0.0.0:9464
EXPOSE 8080 9464
ENTRYPOINT ["chainbell"]
CMD ["serve"]
