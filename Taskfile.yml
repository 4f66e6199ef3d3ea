version: "3"

# `.ci/install-tools .tools` installs task, buf and golangci-lint into .tools/bin.

tasks:
  default:
    desc: What CI checks
    cmds:
      - task: generated
      - task: vet
      - task: lint
      - task: compatible
      - task: test

  test:
    desc: All tests; those that need a missing program skip and say so
    cmd: go test ./... {{.CLI_ARGS}}

  test:race:
    desc: All tests, and the binary that they run, under the race detector
    cmds:
      - go build -race -o .tools/chainbell-race ./services/chainbell
      # One package at a time: slowed by the detector, two together outlast the tests' timeouts.
      - CHAINBELL_TEST_BINARY="$PWD/.tools/chainbell-race" go test -race -p 1 -parallel 2 -timeout 40m ./... {{.CLI_ARGS}}

  test:race:pipeline:
    desc: The tests of the pipeline's services under the race detector
    cmd: go test -race -count=1 ./services/producer/... ./services/dispatcher/... ./services/retryscheduler/... ./services/recorder ./services/internal/broker ./services/internal/batch

  test:faults:
    desc: A long run of the fault suite; set ROUNDS, RECORDS and SEED to vary it
    env:
      CHAINBELL_FAULT_ROUNDS: '{{.ROUNDS | default 1}}'
      CHAINBELL_FAULT_RECORDS: '{{.RECORDS | default 1000000}}'
      CHAINBELL_FAULT_SEED: '{{.SEED | default (now | unixEpoch)}}'
    cmd: go test -count=1 -timeout 2h -v ./test/faults

  test:stores:
    desc: Every variation of the damage, backup and upgrade tests; set SEED to vary the damage
    env:
      CHAINBELL_TEST_THOROUGH: 1
      CHAINBELL_FAULT_SEED: '{{.SEED | default (now | unixEpoch)}}'
    cmd: go test -count=1 -timeout 1h ./test/stores

  test:incidents:
    desc: The alerts on real incidents, with their slow variations
    env:
      CHAINBELL_TEST_THOROUGH: 1
    cmd: go test -count=1 -run Incident ./test/sre

  test:sdks:
    desc: The TypeScript and Python SDKs; they need CHAINBELL_TEST_DATABASE_URL, npm and micromamba
    cmd: .ci/sdks

  test:model:
    desc: The producer's model-based test over 100,000 seeded histories
    cmd: CHAINBELL_MODEL_HISTORIES=100000 CHAINBELL_MODEL_LIVE_HISTORIES=500 go test -count=1 -timeout 1h -run Model ./services/producer

  test:payments:
    desc: The rules of invoices and payouts over 20,000 seeded histories
    env:
      CHAINBELL_TEST_THOROUGH: 1
    cmd: go test -count=1 -run OverSeededHistories ./services/internal/ledger

  test:nodes:
    desc: The indexers' balance proofs, against those of geth, anvil and litecoind that are on PATH, and the tests that wait a real minute
    env:
      CHAINBELL_TEST_THOROUGH: 1
    cmd: go test -count=1 -v -run 'Balances|DefaultFlags' ./test/nodes

  bench:indexers:
    desc: The indexers' speed on the recorded blocks in CHAINBELL_TEST_RECORDINGS
    cmd: go test -run '^$' -bench . -skip BenchmarkBalances -benchtime 1x -timeout 20m ./test/nodes

  bench:balances:
    desc: Reading and checking a million balances against anvil, and the cost of keeping them
    cmd: go test -p 1 -run '^$' -bench 'BenchmarkBalances|BenchmarkFold' -benchtime 1x -timeout 30m ./test/nodes ./services/internal/history

  bench:destinations:
    desc: A NATS channel's rate beside a webhook's, and what 1,000 idle channels of each kind hold
    cmds:
      - go test -run '^$' -bench Rate -benchtime 100000x ./test/destinations
      - go test -run '^$' -bench IdleChannels -benchtime 1x ./test/destinations

  fuzz:
    desc: Fuzz each parser for TIME
    cmd: |
      for file in $(git grep -l '^func Fuzz' -- '*_test.go'); do
        for target in $(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' "$file"); do
          go test -run '^$' -fuzz "^$target\$" -fuzztime {{.TIME | default "30s"}} "./$(dirname "$file")" || exit 1
        done
      done

  vet:
    desc: Type-check everything, tests too
    cmds:
      - go vet ./...
      - go -C tools vet ./...

  lint:
    desc: Lint the Go code and the messages
    cmds:
      - golangci-lint run ./...
      - cd tools && golangci-lint run ./...
      - buf lint proto

  compatible:
    desc: Fail on a break against the last release in pkg/, the OpenAPI document or proto/
    cmd: .ci/compatible

  generate:
    desc: Write the protobuf code, the history's accessors, the OpenAPI document, docs/reference and the API client
    cmds:
      - cd proto && buf generate
      - task: generate:sql
      - go generate ./services/api
      - go generate ./pkg/client
      - go generate ./services/chainbell ./test/manual

  generate:sql:
    desc: Write the history's accessors. sqlc takes minutes to build, so it runs only when their sources have changed
    dir: services/internal/history
    vars:
      SOURCES: cat sqlc.yaml migrations/postgres/*.sql queries/*.sql | git hash-object --stdin
    status:
      - test "$({{.SOURCES}})" = "$(cat queries/sources.hash)"
    cmds:
      - go -C ../../../tools/sqlc tool sqlc generate -f ../../services/internal/history/sqlc.yaml
      - '{{.SOURCES}} > queries/sources.hash'

  generated:
    desc: Fail if generating changes anything
    vars:
      FINGERPRINT: git ls-files -z --cached --others --exclude-standard -- proto docs pkg/client services/internal/history/queries sdk/python/src/chainbell/api.py | xargs -0 git hash-object | git hash-object --stdin
      BEFORE:
        sh: '{{.FINGERPRINT}}'
    cmds:
      - task: generate
      - cmd: test "$({{.FINGERPRINT}})" = {{.BEFORE}} || { echo "Generated files were stale. Run task generate, and commit."; git status --short; exit 1; }
        silent: true

  release:
    desc: Build archives and checksums into dist/; pass -version or -platforms after --
    cmd: go -C tools run ./release {{.CLI_ARGS}}
