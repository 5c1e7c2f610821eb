# The context is a folder with the static program: an unpacked release archive, which has this file too, or bin/ after
#   CGO_ENABLED=0 GOOS=linux go build -o bin/ ./cmd/fieldwarden-controller
#   docker build -f deploy/controller/Dockerfile -t fieldwarden-controller bin
FROM scratch
COPY fieldwarden-controller /fieldwarden-controller
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["/fieldwarden-controller"]
