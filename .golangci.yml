version: "2"

run:
  timeout: 15m
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      # A failed write to a terminal has nowhere to be reported.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    misspell:
      # Upstream's own spelling, in rest.Creater.
      ignore-rules: [creater]
  exclusions:
    rules:
      # A test's helper keeps its parameters when all of today's callers agree.
      - path: _test\.go$
        linters: [unparam]

formatters:
  enable:
    - gofmt
    - goimports

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
