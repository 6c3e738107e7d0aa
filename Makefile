# The targets that need no ./configure. "make help" lists them.

top ?= .
config = $(top)/config
server = $(if $(INSTALLED),,deps assemble)

define help
To install:  ./configure [PostgreSQL's options] && make && make install

  make demo [ROWS=n]    compare heap and zheap on a throw-away server
  make psql             open psql on a throw-away server
  make test             run the linters and every test suite
  make quick-test       run the core regression suite, or SUITES='dir...'
  make zheap-suites     run PostgreSQL's other suites on zheap, or SUITES='dir...'
  make sanitize         run zheap's regression tests and the fuzzers, sanitized
  make bench            run the benchmarks, into out/bench/
  make deps             install the packages that a build needs

  demo, psql and bench take INSTALLED=prefix, to use that in place of a new build.

  make assemble         bring postgres/ up to date
  make save             take the work in postgres/ back [PATCH=name] [FILES=...]
  make format           run pgindent on our C files
  make lint             run the linters alone
  make pin VERSION=x.y  move to another PostgreSQL release
  make reject           set aside the hunks that no longer apply

  make series           export the patch series, into out/series/
  make check-series     build and test each step of the series, or STEPS='04 0501'
  make dist             write the source tarball, into out/
  make deb              build the Debian package, into out/
endef

.PHONY: help deps test-deps assemble save format lint test quick-test demo psql \
	zheap-suites sanitize bench pin reject series check-series dist deb

# Each of these is parallel inside, and they share their directories.
.NOTPARALLEL:

help:
	@: $(info $(help))

deps:
	@$(config)/install-packages assemble build

test-deps:
	@$(config)/install-packages assemble build test

assemble:
	@$(config)/install-packages assemble
	@$(config)/assemble

save:
	@$(config)/save $(if $(PATCH),--patch '$(PATCH)') $(FILES)

format: deps assemble
	@$(config)/format

lint: test-deps assemble
	@$(config)/lint

test: test-deps assemble
	@$(config)/test

quick-test: test-deps assemble
	@$(config)/test $(or $(SUITES),src/test/regress)

zheap-suites: test-deps assemble
	@$(config)/zheap-suites $(SUITES)

sanitize: test-deps assemble
	@$(config)/sanitize $(DIRS)

demo: $(server)
	@$(config)/with-server $(top)/bench/demo $(if $(ROWS),--rows $(ROWS)) \
		$(if $(METHOD),--method $(METHOD))

psql: $(server)
	@$(config)/with-server psql

bench: $(server)
	@$(config)/install-packages bench
	@$(config)/with-server $(top)/bench/run --output $(top)/out/bench $(BENCH)

pin:
	@$(config)/move-pin '$(VERSION)' $(SHA256)

reject:
	@$(config)/reject

series: assemble
	@$(config)/export-series

check-series: test-deps series
	@$(config)/check-series $(STEPS)

dist: assemble
	@$(config)/export-tarball

deb: deps assemble
	@$(config)/install-packages deb
	@$(config)/export-deb

ifndef build
all install world world-bin install-world install-world-bin check check-world:
	@echo 'Run ./configure first, or see "make help".' >&2; exit 1
endif
