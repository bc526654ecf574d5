version: "2"
run:
  timeout: 20m
  allow-serial-runners: true
  build-tags: [kustomize_disable_go_plugin_support]
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        ginkgo-stays-in-suites:
          list-mode: lax
          files:
            - "!**/suites/**"
            - "!$test"
          allow:
            - github.com/onsi/ginkgo/v2/types
          deny:
            - pkg: github.com/onsi
              desc: only suites and tests may import Ginkgo's runner or Gomega
        the-engine-knows-no-step-or-component:
          list-mode: lax
          files:
            - "**/internal/experiment/engine/**"
            - "**/internal/experiment/scenario/**"
            - "**/internal/experiment/step/**"
            - "**/internal/experiment/observe/**"
            - "**/internal/experiment/judge/**"
            - "**/internal/experiment/manifest/**"
            - "!$test"
            - "!**/internal/experiment/scenario/cure.go" # --guard is an apply, and --remedy a run
          deny:
            - pkg: github.com/relapse/relapse/internal/experiment/steps
              desc: steps are handed in as step.Kinds
            - pkg: github.com/relapse/relapse/internal/sim
              desc: the engine sees only a world
            - pkg: github.com/relapse/relapse/internal/experiment/harness
              desc: the harness drives the engine
        checks-know-no-step:
          list-mode: lax
          files:
            - "**/internal/experiment/observe/**"
            - "**/internal/experiment/judge/**"
            - "!$test"
          deny:
            - pkg: github.com/relapse/relapse/internal/experiment/step$
              desc: steps use checks, and checks do not use steps
            - pkg: github.com/relapse/relapse/internal/experiment/engine
              desc: the engine drives the checks
        models-do-not-know-their-judges:
          list-mode: lax
          files:
            - "**/internal/sim/**"
            - "**/fakes/**"
            - "!$test"
          deny:
            - pkg: github.com/relapse/relapse/internal/diagnose
              desc: a model that shares code with a detector shares its mistakes
            - pkg: github.com/relapse/relapse/internal/experiment
              desc: a model never knows the scenario
        internal-does-not-import-public:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/experiment/reference/**"
            - "!**/internal/testenv/**"
            - "!$test"
          deny:
            - pkg: github.com/relapse/relapse/fixtures
              desc: public packages wrap internal ones
            - pkg: github.com/relapse/relapse/scenarios
              desc: public packages wrap internal ones
            - pkg: github.com/relapse/relapse/suites
              desc: public packages wrap internal ones
        only-targets-start-the-emulator:
          list-mode: lax
          files:
            - "**/internal/experiment/**"
            - "**/internal/hunt/**"
            - "**/internal/component/**"
            - "**/internal/diagnose/**"
            - "**/internal/cleanup/**"
            - "**/internal/results/**"
            - "**/internal/azure/**"
            - "**/internal/kube/**"
            - "!$test"
          deny:
            - pkg: github.com/relapse/relapse/fakes
              desc: reach the emulator over HTTPS, as Azure is reached
        hunt-is-on-top:
          list-mode: lax
          files:
            - "**/internal/**"
            - "!**/internal/hunt/**"
            - "!**/internal/testenv/**"
            - "!**/internal/experiment/reference/**"
            - "!$test"
          deny:
            - pkg: github.com/relapse/relapse/internal/hunt
              desc: hunt drives experiments, and only the commands import it
        experiments-are-above-the-rest:
          list-mode: lax
          files:
            - "**/internal/target/**"
            - "**/internal/component/**"
            - "**/internal/diagnose/**"
            - "**/internal/cleanup/**"
            - "**/internal/results/**"
            - "**/internal/azure/**"
            - "**/internal/kube/**"
            - "**/reports/**"
            - "!$test"
          deny:
            - pkg: github.com/relapse/relapse/internal/experiment
              desc: experiments use this package, not the reverse
        text-is-at-the-bottom:
          list-mode: lax
          files:
            - "**/internal/text/**"
            - "!$test"
          allow:
            - github.com/relapse/relapse/internal/text
          deny:
            - pkg: github.com/relapse/relapse
              desc: every other package may import text
        compiles-quickly:
          list-mode: lax
          deny:
            - pkg: k8s.io/client-go/informers
              desc: it adds a sixth to the time to compile; use cache.NewSharedIndexInformer
        test-helpers-stay-in-tests:
          list-mode: lax
          files:
            - "!**/internal/testenv/**"
            - "!$test"
          deny:
            - pkg: github.com/relapse/relapse/internal/testenv
              desc: it is for tests
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
