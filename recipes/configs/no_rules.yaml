# The shipped seller's settings, with the owner's rules switched off.
extends: seller
rules: false
