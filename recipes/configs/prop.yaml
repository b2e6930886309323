# The shipped seller's settings, with no CQL term.
extends: seller
method: prop
cql_alpha: 0
