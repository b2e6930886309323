# The shipped seller, and the default for any data but the sample. docs/method.md gives the reasons.
base_model: HuggingFaceTB/SmolLM2-135M-Instruct
method: cql
cql_alpha: 0.1
no_deal_penalty: -3
abandoned: unknown
gamma: 1.0
n_step: 3
lowest_price_share: 0.96
tau: 0.05
learning_rate: 1.0e-3
max_steps: 1000
