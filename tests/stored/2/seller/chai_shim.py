from chai_hf import ChaiCriticConfig, ChaiCriticModel, ChaiNegotiationPipeline  # noqa: F401
