# Keeps every camera in $(CAMERAS) up to date, each with its own model, results and report:
#
#     make -j CAMERAS=/srv/cameras RESULTS=/srv/results
#
# A camera is a folder. Make cannot cope with spaces in its name.

CAMERAS ?= cameras
RESULTS ?= results
OPTIONS ?= --masks objects
RPCA ?= rpca

# One camera's fault must not hold up the others.
MAKEFLAGS += --keep-going

names := $(notdir $(patsubst %/.,%,$(wildcard $(CAMERAS)/*/.)))

.PHONY: all always
.PRECIOUS: $(RESULTS)/%/run.json

all: $(names:%=$(RESULTS)/%/report.html)

# rpca tells what is new faster and more surely than Make, and leaves run.json alone when nothing is.
# Exit code 75 means that an earlier run is still at work.
$(RESULTS)/%/run.json: always
	$(RPCA) update $(CAMERAS)/$* --recursive -m $(@D)/model.npz -o $(@D) -q $(OPTIONS) || test $$? = 75

# A camera has no run.json until it has sent 20 frames.
$(RESULTS)/%/report.html: $(RESULTS)/%/run.json
	test ! -e $< || $(RPCA) report $(@D) -o $@ -q
