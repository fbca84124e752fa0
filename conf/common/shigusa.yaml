# @package _global_
# What every command shares. The run folder keeps its own record, so Hydra writes nothing there.
defaults:
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

overwrite: ${default:}  # replace a finished run in the output folder
objective: null  # the figure that a job returns to a sweeper, such as -elpd or rhat

hydra:
  output_subdir: null
