version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - rowserrcheck
    - sloglint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        services-never-import-one-another:
          files:
            - "**/services/api/**"
            - "**/services/producer/**"
            - "**/services/dispatcher/**"
            - "**/services/retryscheduler/**"
            - "**/services/recorder/**"
            - "**/services/internal/**"
          list-mode: lax
          allow:
            - github.com/chainbell/chainbell/services/internal/
            - github.com/chainbell/chainbell/services/api/internal/
            - github.com/chainbell/chainbell/services/producer/internal/
            - github.com/chainbell/chainbell/services/dispatcher/internal/
            - github.com/chainbell/chainbell/services/recorder/internal/
          deny:
            - pkg: github.com/chainbell/chainbell/services/
              desc: services talk over JetStream; shared code belongs in services/internal
        indexer-is-an-outsider:
          files: ["**/services/indexer/**", "**/pkg/**"]
          list-mode: lax
          allow:
            - github.com/chainbell/chainbell/services/internal/family
            - github.com/chainbell/chainbell/services/indexer
            - github.com/chainbell/chainbell/services/internal/family
          deny:
            - pkg: github.com/chainbell/chainbell/services/
              desc: the indexers and the public packages use only pkg/, proto/ and the registry of families
        webhook-needs-only-the-standard-library:
          files: ["**/pkg/webhook/**", "**/internal/canonical/**", "**/internal/chars/**", "**/internal/gains/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/chainbell/chainbell/internal/]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
