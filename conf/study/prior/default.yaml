# baseline, effect, effect_scale and spread each take a NumPyro distribution, as in the other files of this group.
_target_: shigusa.models.study.priors.StudyPrior
