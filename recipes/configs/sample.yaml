# A try-out that ends within minutes on two cores.
extends: seller
dataset: sample
max_dialogues: 32
proposer_batch_size: 2
max_reply_tokens: 24
num_utterances: 1
max_steps: 300
imagined_dialogues: 200
