# The shipped seller's settings, with a learned price policy in place of the CQL term.
extends: seller
method: brac
cql_alpha: 0
