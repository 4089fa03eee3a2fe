VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
AGENT_VERSION = $(shell go run ./internal/bundle/pack version)
BUILD = go build -trimpath -tags bundled -ldflags "-s -w -X jobmon/controller/cli.Version=$(VERSION) -X jobmon/internal/bundle.version=$(AGENT_VERSION)"

.PHONY: build agents dist test lint bench chaos clean

build: agents
	CGO_ENABLED=0 $(BUILD) -o bin/jobmon ./cmd/jobmon

agents:
	go run ./internal/bundle/pack

dist: agents
	scripts/dist.sh "$(VERSION)" $(BUILD)

test:
	@scripts/test.sh $(TESTFLAGS)

lint:
	@scripts/lint.sh

# BENCH names groups of figures, or is "all".
bench: build
	@go run ./internal/bench $(BENCH)

# SEEDS is a round, such as 7, or a range of them. TOOLS names the columns.
SEEDS ?= 1-50
TOOLS ?= jobmon,ansible,nohup
chaos:
	@JOBMON_LAB=required go test -C internal/chaos -run '^TestFaults$$' -timeout 0 -seeds $(SEEDS) -tools $(TOOLS) $(CHAOSFLAGS)

clean:
	rm -rf bin dist internal/bundle/agents
