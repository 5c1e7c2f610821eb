version: 2
project_name: fieldwarden

builds:
  - id: fieldwarden
    main: ./cmd/fieldwarden
    binary: fieldwarden
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - id: fieldwarden-controller
    main: ./cmd/fieldwarden-controller
    binary: fieldwarden-controller
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    goos: [linux]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - id: fieldwarden-sandbox
    main: ./cmd/fieldwarden-sandbox
    binary: fieldwarden-sandbox
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w"]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - id: fieldwarden-projector
    main: ./cmd/fieldwarden-projector
    binary: fieldwarden-projector
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w"]
    goos: [linux]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - id: fieldwarden
    ids: [fieldwarden]
    name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README*
      - schema/policy.json
      - src: scripts/kubectl_complete-fieldwarden
        strip_parent: true
        info:
          mode: 0755
  - id: fieldwarden-controller
    ids: [fieldwarden-controller]
    name_template: "fieldwarden-controller_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    files:
      - LICENSE
      - src: deploy/controller/Dockerfile
        strip_parent: true
  - id: fieldwarden-sandbox
    ids: [fieldwarden-sandbox]
    name_template: "fieldwarden-sandbox_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    files: [LICENSE]
  - id: fieldwarden-projector
    ids: [fieldwarden-projector]
    name_template: "fieldwarden-projector_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    files: [LICENSE]

checksum:
  name_template: checksums.txt

# The manifest is written to dist/krew/fieldwarden.yaml, and attached to the release.
krews:
  - name: fieldwarden
    ids: [fieldwarden]
    skip_upload: true
    repository:
      owner: fieldwarden
      name: krew-index
    url_template: "https://github.com/fieldwarden/fieldwarden/releases/download/{{ .Tag }}/{{ .ArtifactName }}"
    homepage: https://github.com/fieldwarden/fieldwarden
    short_description: See, undo and prevent drift by field ownership
    description: |
      Shows who owns each field of an object, undoes edits made by hand, and
      stops one tool from overwriting another's objects. It works beside Helm,
      Flux and Argo CD, and can also deploy manifests itself.
    caveats: |
      For completion, link kubectl-fieldwarden on PATH under the further name
      kubectl_complete-fieldwarden. See: kubectl fieldwarden completion --help

release:
  github:
    owner: fieldwarden
    name: fieldwarden
  prerelease: auto
