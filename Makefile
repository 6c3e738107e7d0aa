# The targets that need no ./configure. docs/development.md describes them.

.PHONY: assemble save format

assemble:
	@config/assemble

save:
	@config/save $(if $(PATCH),--patch '$(PATCH)') $(FILES)

format: assemble
	@config/format
