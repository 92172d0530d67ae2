# The packaged suite, under a name of its own, so that a clone can train lg-tsne afresh.
include: lg-tsne
name: lg-maps
