# The shipped seller's settings, with the owner's rules switched off.
extends: seller
rules: false
known_values: false
lowest_price_share: 0.7
