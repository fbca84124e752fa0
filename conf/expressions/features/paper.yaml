# Single frames 1/3 s apart, and as many components as 95% takes.
# For the paper's frontalization too, set features.frontalization to Vonikakis & Winkler's file.
defaults: [default, _self_]

smoothing_s: 0
max_components: 136
windows_per_component: 1
