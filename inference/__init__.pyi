from .conversation.fit import fit_conversation as fit_conversation
from .conversation.kernel import ConversationGibbs as ConversationGibbs
from .errors import SamplerError as SamplerError
from .mixture.fit import fit_mixture as fit_mixture
from .mixture.kernel import MixtureGibbs as MixtureGibbs
from .samplers import ConversationSampler as ConversationSampler
from .samplers import MixtureSampler as MixtureSampler
from .settings import Mcmc as Mcmc
