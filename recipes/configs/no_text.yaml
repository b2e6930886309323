# The shipped seller's settings, with a critic that sees prices and acts alone.
extends: seller
text_features: 0
