# The shipped seller, and the default for any data but the sample. docs/method.md gives the reasons.
base_model: HuggingFaceTB/SmolLM2-135M-Instruct
proposer_batch_size: 6
proposer_learning_rate: 2.0e-3
max_reply_tokens: 48
method: cql
known_values: true
lowest_price_share: 0
counter_prices: 16
head_size: 64
no_deal_penalty: 0
gamma: 0.99
tau: 0.1
learning_rate: 5.0e-3
per_device_train_batch_size: 192
max_steps: 600
num_utterances: 1
num_prices: 6
price_draws: 1

# These three stand unless other values earn clearly more on the log's held-out listings.
choose: [cql_alpha, imagined_dialogues, n_step]
cql_alpha: 0.1
imagined_dialogues: 4000
n_step: 1
