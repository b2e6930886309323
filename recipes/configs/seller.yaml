# The shipped seller, and the default for any data but the sample.
base_model: HuggingFaceTB/SmolLM2-135M-Instruct
method: cql
cql_alpha: 0.3
no_deal_penalty: 0
abandoned: unknown
n_step: 3
lowest_price_share: 0.9
tau: 0.02
learning_rate: 1.0e-3
max_steps: 2000
