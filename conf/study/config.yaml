defaults:
  - shigusa
  - prior: default
  - mcmc: default
  - _self_

_target_: shigusa.experiments.study.analyse.analyse_study
formula: ${default:}  # such as group, "emotion + intensity" or "group * task"; 1 gives only the traits
design: ${default:}  # a CSV file of variables, keyed by person, file or meeting
conditions: ${default:}  # variables that change within recordings: a CSV file of intervals, or ELAN files
outcomes: ${default:}  # a list of movements or measures; null takes all
same_names: ${default:}  # false if a name that recurs in several meetings is a seat, not a person
permutations: ${default:}  # rearrangements drawn for each term's test
seed: ${default:}
