defaults:
  - shigusa
  - mcmc: default
  - _self_

_target_: shigusa.experiments.demo.run.run_demo
seed: ${default:}
