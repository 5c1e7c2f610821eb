# From the root of the repository:
#   docker build -f deploy/projector/Dockerfile -t fieldwarden-projector .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags="-s -w" -o /fieldwarden-projector ./cmd/fieldwarden-projector

FROM scratch
# For an admission webhook that has a URL and a public certificate.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /fieldwarden-projector /fieldwarden-projector
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/fieldwarden-projector"]
