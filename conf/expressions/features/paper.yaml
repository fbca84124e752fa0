# Single frames 1/3 s apart, in four strata that are fitted apart, and as many components as 95% takes.
# For the paper's frontalization too, set features.frontalization to Vonikakis & Winkler's file.
defaults: [default, _self_]

pool: false
smoothing_s: 0
variance: 0.95
max_components: 136
windows_per_component: 1
