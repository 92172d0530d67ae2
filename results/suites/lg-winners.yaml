# The packaged suite, under a name of its own, so that a clone can train lg-table2 afresh.
# Its runs are the winners of lg-tuning and lg-tuning-small.
include: lg-table2
name: lg-winners
