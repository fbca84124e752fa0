"""The two samplers' settings, under names that tell them apart."""

from .conversation.settings import Sampler as ConversationSampler
from .mixture.settings import Sampler as MixtureSampler

__all__ = ["ConversationSampler", "MixtureSampler"]
