version: "2"

run:
  build-tags: [long] # tests that have their own make target
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    depguard: # imports run one way: cmd -> internal and hooks -> multiplex
      rules:
        multiplex:
          files: ["**/multiplex/**", "!$test"]
          deny:
            - pkg: github.com/hookproxy/hookproxy/hooks
              desc: multiplex knows no protocol
            - pkg: github.com/hookproxy/hookproxy/internal
              desc: internal builds on multiplex, not the reverse
        hooks:
          files: ["**/hooks/**", "!$test"]
          deny:
            - pkg: github.com/hookproxy/hookproxy/internal
              desc: a hook builds on multiplex alone
    nolintlint:
      require-explanation: true
      require-specific: true

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
