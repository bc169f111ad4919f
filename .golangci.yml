version: "2"

linters:
  default: standard
  enable:
    - bidichk
    - copyloopvar
    - errorlint
    - gocheckcompilerdirectives
    - intrange
    - nilerr
    - nolintlint
    - reassign
    - unconvert
    - usetesting
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
